// The custom directives of the ops' assembly formats.

#ifndef MESHIR_DIALECT_MESH_SYNTAX_H
#define MESHIR_DIALECT_MESH_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::mesh {

/// `shape = 2x?`
ParseResult parseClusterShape(OpAsmParser &parser, DenseI64ArrayAttr &shape);
void printClusterShape(OpAsmPrinter &printer, Operation *op,
                       ArrayRef<int64_t> shape);

/// `, names = ["x", "y"]`, or nothing.
ParseResult parseClusterNames(OpAsmParser &parser, StringAttr cluster,
                              ArrayAttr &names);
void printClusterNames(OpAsmPrinter &printer, Operation *, StringAttr,
                       ArrayAttr names);

/// `[[0, 1], [1, 0]]`
ParseResult parsePairs(OpAsmParser &parser, DenseI64ArrayAttr &pairs);
void printPairs(OpAsmPrinter &printer, Operation *, ArrayRef<int64_t> pairs);

/// `[<@m, [[0]]>, #mesh.shard<@m, [[]]>]`
ParseResult parseShardings(OpAsmParser &parser, ArrayAttr &shardings);
void printShardings(OpAsmPrinter &printer, Operation *, ArrayAttr shardings);

/// `(%local: tensor<2xf32> = %global) { ... }`
ParseResult
parseManualBody(OpAsmParser &parser,
                SmallVectorImpl<OpAsmParser::UnresolvedOperand> &inputs,
                Region &body);
void printManualBody(OpAsmPrinter &printer, Operation *, ValueRange inputs,
                     Region &body);

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_SYNTAX_H
