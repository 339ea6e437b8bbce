// Where the elements of a tensor are.

#ifndef MESHIR_LIB_CODEGEN_VIEW_H
#define MESHIR_LIB_CODEGEN_VIEW_H

#include "lib/Codegen/Emitter.h"

namespace mlir::mesh::codegen {

/// A dimension, with its stride in elements.
struct Axis {
  Index size, stride;
};
using Axes = SmallVector<Axis, 4>;
using Sizes = SmallVector<Index, 4>;

Sizes getSizes(ArrayRef<Axis> axes);
/// The fewest axes, but at least one, that visit the same elements in order.
Axes merge(ArrayRef<Axis> axes);
/// The coordinates of the element at a row-major `position`.
Sizes delinearize(Index position, ArrayRef<Index> sizes);
/// The strides that give the same elements the shape `sizes`, if there are any.
std::optional<Sizes> getReshapedStrides(ArrayRef<Axis> axes,
                                        ArrayRef<Index> sizes);
void addToSignature(Signature &signature, MutableArrayRef<Axis> axes);

struct View {
  /// Row-major, without gaps.
  static View dense(Value data, Type element, ArrayRef<Index> sizes);

  Sizes getSizes() const { return codegen::getSizes(axes); }
  bool isDense() const;
  View slice(Emitter &e, ArrayRef<Index> offsets, ArrayRef<Index> sizes) const;
  Value getAddress(Emitter &e, ArrayRef<Index> position) const;

  Value data;
  Type element;
  Axes axes;
};

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_VIEW_H
