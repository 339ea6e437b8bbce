#ifndef MESHIR_LIB_SHARDING_MESHCONTEXT_H
#define MESHIR_LIB_SHARDING_MESHCONTEXT_H

#include "dialect/mesh/MeshOps.h"
#include "lib/Sharding/Layout.h"

#include <unordered_set>

namespace mlir::mesh {

/// The static mesh that a program is partitioned on, and the layouts on it.
///
/// Layouts are uniqued and never mention an axis of size 1, so two that place
/// the data alike are the same pointer.
class MeshContext {
public:
  /// The axes of `cluster` may be factors of those of `declared`, the cluster
  /// that the user wrote, so that layouts can use part of an axis.
  MeshContext(ClusterOp cluster, SymbolTable &symbols,
              ClusterOp declared = nullptr);

  ClusterOp getCluster() const { return cluster; }
  ClusterOp getDeclaredCluster() const { return declared; }
  SymbolTable &getSymbols() const { return symbols; }

  int64_t getNumDevices(ArrayRef<int16_t> axes) const;
  int64_t getNumDevices() const { return llvm::product_of(shape); }
  /// Into how many different shards `layout` cuts a tensor.
  int64_t countShards(const Layout &layout) const;
  /// Whether an axis outside `manualAxes` has several devices.
  bool hasFreeAxis(AxisSet manualAxes) const;

  const Layout *unique(Layout layout);
  const Layout *getWithoutPartial(const Layout *layout);

  /// Returns the axes of this mesh that group devices as `axes` of the cluster
  /// named `other` do, if there are any.
  std::optional<AxisList> translate(FlatSymbolRefAttr other,
                                    ArrayRef<int16_t> axes) const;
  std::optional<Layout> translate(MeshShardingAttr sharding,
                                  int64_t rank) const;

  RankedTensorType getLocalType(RankedTensorType global,
                                const Layout &layout) const;

private:
  struct LayoutHash {
    size_t operator()(const Layout &layout) const { return hash_value(layout); }
  };

  ClusterOp cluster, declared;
  SymbolTable &symbols;
  ArrayRef<int64_t> shape;
  std::unordered_set<Layout, LayoutHash> layouts;
};

} // namespace mlir::mesh

#endif // MESHIR_LIB_SHARDING_MESHCONTEXT_H
