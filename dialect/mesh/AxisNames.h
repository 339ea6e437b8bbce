// Axis names in the text of a sharding.

#ifndef MESHIR_DIALECT_MESH_AXISNAMES_H
#define MESHIR_DIALECT_MESH_AXISNAMES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectInterface.h"
#include "mlir/IR/OpImplementation.h"

#include <mutex>

namespace mlir::mesh {

/// The axis names of the clusters that have been parsed. A sharding holds only
/// numbers, and its parser cannot look up a symbol. So, like an alias, a name
/// refers to the last cluster of that symbol above it.
class AxisNames final : public DialectInterface::Base<AxisNames> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AxisNames)

  explicit AxisNames(Dialect *dialect) : Base(dialect) {}

  static AxisNames &get(MLIRContext *context);

  /// `names` is null if the cluster has none.
  void declare(StringAttr cluster, ArrayAttr names);

  /// Parses the number or the quoted name of an axis of `cluster`.
  ParseResult parseAxis(AsmParser &parser, FlatSymbolRefAttr cluster,
                        int16_t &axis);

private:
  std::mutex mutex;
  DenseMap<StringAttr, ArrayAttr> namesByCluster;
};

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_AXISNAMES_H
