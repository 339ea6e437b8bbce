#include "lib/Propagation/WorkingMesh.h"

using namespace mlir;
using namespace mlir::mesh;

AxisSet mesh::toAxisSet(ArrayRef<int16_t> axes) {
  AxisSet set = 0;
  for (int16_t axis : axes)
    set |= 1U << axis;
  return set;
}

AxisList mesh::toAxisList(AxisSet axes) {
  AxisList list;
  for (; axes; axes &= axes - 1)
    list.push_back(static_cast<int16_t>(llvm::countr_zero(axes)));
  return list;
}

void mesh::removeAxes(AxisList &list, AxisSet axes) {
  llvm::erase_if(list, [&](int16_t axis) { return axes >> axis & 1; });
}

int64_t mesh::getElementBytes(RankedTensorType type) {
  Type element = type.getElementType();
  return element.isIntOrFloat()
             ? llvm::divideCeil(element.getIntOrFloatBitWidth(), 8)
             : 8;
}

int64_t WorkingMesh::getNumDevices(ArrayRef<int16_t> axes) const {
  int64_t devices = 1;
  for (int16_t axis : axes)
    devices *= shape[axis];
  return devices;
}

bool WorkingMesh::hasFreeAxis(AxisSet manualAxes) const {
  return llvm::any_of(llvm::seq(shape.size()), [&](size_t axis) {
    return shape[axis] > 1 && !(manualAxes >> axis & 1);
  });
}

const Layout *WorkingMesh::unique(Layout layout) {
  llvm::sort(layout.partial);
  if (layout.partial.empty())
    layout.kind = Partial::Sum;
  return &*layouts.insert(std::move(layout)).first;
}

const Layout *WorkingMesh::getReplicated(int64_t rank) {
  Layout layout;
  layout.split.resize(rank);
  return unique(std::move(layout));
}

const Layout *WorkingMesh::getWithoutPartial(const Layout *layout) {
  if (layout->partial.empty())
    return layout;
  Layout reduced = *layout;
  reduced.partial.clear();
  return unique(std::move(reduced));
}

std::optional<AxisList> WorkingMesh::translate(FlatSymbolRefAttr other,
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

std::optional<Layout> WorkingMesh::translate(MeshShardingAttr sharding,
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

RankedTensorType WorkingMesh::getLocalType(RankedTensorType global,
                                           const Layout &layout) const {
  SmallVector<int64_t> sizes(global.getShape());
  for (auto [size, axes] : llvm::zip_equal(sizes, layout.split))
    if (!axes.empty())
      size = llvm::divideCeilSigned(size, getNumDevices(axes));
  return global.clone(sizes);
}

double WorkingMesh::getBytes(RankedTensorType type, const Layout *from,
                             const Layout *to) {
  if (from == to)
    return 0;
  auto [it, isNew] = bytes.try_emplace({type, from, to});
  if (isNew)
    it->second =
        static_cast<double>(resharder.cost(type.getShape(), *from, *to)) *
        static_cast<double>(getElementBytes(type));
  return it->second;
}
