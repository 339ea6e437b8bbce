#include "lib/Sharding/MeshContext.h"

#include "dialect/mesh/Geometry.h"

using namespace mlir;
using namespace mlir::mesh;

MeshContext::MeshContext(ClusterOp cluster, SymbolTable &symbols,
                         ClusterOp declared)
    : cluster(cluster), declared(cluster), symbols(symbols),
      shape(cluster.getShape()) {
  if (declared &&
      translate(FlatSymbolRefAttr::get(declared.getSymNameAttr()),
                llvm::to_vector(llvm::seq<int16_t>(declared.getRank()))))
    this->declared = declared;
}

int64_t MeshContext::getNumDevices(ArrayRef<int16_t> axes) const {
  int64_t devices = 1;
  for (int16_t axis : axes)
    devices *= shape[axis];
  return devices;
}

int64_t MeshContext::countShards(const Layout &layout) const {
  int64_t shards = 1;
  for (const AxisList &axes : layout.split)
    shards *= getNumDevices(axes);
  return shards;
}

bool MeshContext::hasFreeAxis(AxisSet manualAxes) const {
  return llvm::any_of(llvm::seq(shape.size()), [&](size_t axis) {
    return shape[axis] > 1 && !(manualAxes >> axis & 1);
  });
}

const Layout *MeshContext::unique(Layout layout) {
  llvm::sort(layout.partial);
  if (layout.partial.empty())
    layout.kind = Partial::Sum;
  return &*layouts.insert(std::move(layout)).first;
}

const Layout *MeshContext::getWithoutPartial(const Layout *layout) {
  if (layout->partial.empty())
    return layout;
  Layout reduced = *layout;
  reduced.partial.clear();
  return unique(std::move(reduced));
}

std::optional<AxisList> MeshContext::translate(FlatSymbolRefAttr other,
                                               ArrayRef<int16_t> axes) const {
  ArrayRef<int64_t> theirs =
      symbols.lookup<ClusterOp>(other.getAttr()).getShape();
  AxisList result;
  for (int16_t axis : axes) {
    // An axis is a range of digits of the linear index, which both share.
    int64_t begin = llvm::product_of(theirs.take_front(axis));
    int64_t end = begin * theirs[axis], reached = 1, covered = 1;
    for (auto [mine, size] : llvm::enumerate(shape)) {
      if (size > 1 && reached == begin * covered && reached < end) {
        result.push_back(static_cast<int16_t>(mine));
        covered *= size;
      }
      reached *= size;
    }
    if (covered != theirs[axis])
      return std::nullopt;
  }
  return result;
}

std::optional<Layout> MeshContext::translate(MeshShardingAttr sharding,
                                             int64_t rank) const {
  Layout layout = Layout::get(sharding, rank);
  for (AxisList &axes : llvm::concat<AxisList>(
           layout.split, MutableArrayRef<AxisList>(layout.partial))) {
    std::optional<AxisList> mine = translate(sharding.getCluster(), axes);
    if (!mine)
      return std::nullopt;
    axes = *mine;
  }
  return layout;
}

RankedTensorType MeshContext::getLocalType(RankedTensorType global,
                                           const Layout &layout) const {
  SmallVector<int64_t> sizes(global.getShape());
  for (auto [size, axes] : llvm::zip_equal(sizes, layout.split))
    size = getShardSize(size, getNumDevices(axes));
  return global.clone(sizes);
}
