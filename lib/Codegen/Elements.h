// Elements in registers and in memory.
//
// In registers an index is an i64, and a 16-bit float is an f32 that has been
// rounded, so no target needs support for narrow floats. In memory an integer
// takes a power of two of bytes. `element` always names the program's type.

#ifndef MESHIR_LIB_CODEGEN_ELEMENTS_H
#define MESHIR_LIB_CODEGEN_ELEMENTS_H

#include "lib/Codegen/Emitter.h"

namespace mlir::mesh::codegen {

bool isSupportedElement(Type element);
bool isNarrowFloat(Type element);
int64_t getByteSize(Type element);
Type getRegisterType(Type element);

/// 1 for a scalar.
int64_t getLanes(Value value);
/// A vector of `scalar`, or `scalar` itself for one lane.
Type withLanes(Type scalar, int64_t lanes);

/// The register that holds a scalar attribute.
Value getConstant(Emitter &e, TypedAttr attr);
/// Rounds a register to the precision of `element`.
Value roundTo(Emitter &e, Value value, Type element);
Value convert(Emitter &e, Value value, Type from, Type to, bool isUnsigned);
Value bitcast(Emitter &e, Value value, Type from, Type to);

/// `data + offset`, counted in elements.
Value advance(Emitter &e, Value data, Type element, Index offset);

// A null `mask` enables every lane. Disabled lanes touch no memory and read 0.

Value load(Emitter &e, Value data, Type element, int64_t lanes = 1,
           Value mask = nullptr, Index stride = 1);
/// Reads `data[offsets]`.
Value gather(Emitter &e, Value data, Type element, Value offsets, Value mask);
/// `mask` enables the first few lanes.
void store(Emitter &e, Value value, Value data, Type element,
           Value mask = nullptr);

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_ELEMENTS_H
