#include "dialect/mesh/Checks.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::mesh;

static LogicalResult verifyNames(ClusterOp op, ArrayAttr names) {
  if (names.size() != op.getShape().size())
    return op.emitOpError() << "has " << op.getRank() << " axes, but "
                            << names.size() << " names";
  SmallPtrSet<Attribute, ClusterOp::kMaxRank> seen;
  for (auto name : names.getAsRange<StringAttr>())
    if (name.empty() || !seen.insert(name).second)
      return op.emitOpError(
                 "axis names must be distinct and not empty, but has ")
             << names;
  return success();
}

LogicalResult ClusterOp::verify() {
  if (getRank() == 0) // C1
    return emitOpError("rank of cluster is expected to be a positive integer");
  if (getRank() > kMaxRank)
    return emitOpError() << "has " << getRank() << " axes, but the limit is "
                         << kMaxRank;

  int64_t devices = 1;
  for (auto [axis, size] : llvm::enumerate(getShape())) { // C2
    if (ShapedType::isDynamic(size))
      continue;
    if (size < 0)
      return emitOpError("dimension size of a mesh cluster is expected to be "
                         "non-negative or dynamic, but is ")
             << size;
    if (size == 0)
      return emitOpError() << "axis " << axis
                           << " has size 0; a size must be positive or `?`";
    if (llvm::MulOverflow(devices, size, devices) || devices > kMaxDevices)
      return emitOpError() << "has more devices than the limit of "
                           << kMaxDevices << " (2^31 - 1)";
  }
  return getNames() ? verifyNames(*this, getNamesAttr()) : success(); // C3
}

int64_t ClusterOp::getGroupSize(ArrayRef<int16_t> axes) {
  int64_t devices = 1;
  for (int16_t axis : axes) {
    if (ShapedType::isDynamic(getShape()[axis]))
      return ShapedType::kDynamic;
    devices *= getShape()[axis];
  }
  return devices;
}

int64_t ClusterOp::getNumDevices() {
  return ShapedType::isStaticShape(getShape()) ? llvm::product_of(getShape())
                                               : ShapedType::kDynamic;
}

std::string ClusterOp::getAxisName(int64_t axis) {
  if (ArrayAttr names = getNamesAttr())
    return cast<StringAttr>(names[axis]).str();
  return std::to_string(axis);
}

LogicalResult mesh::requireStaticShape(ClusterOp cluster, Operation *user) {
  ArrayRef<int64_t> shape = cluster.getShape();
  const int64_t *unknown = llvm::find(shape, ShapedType::kDynamic);
  if (unknown == shape.end())
    return success();
  auto example = llvm::map_to_vector(shape, [](int64_t size) {
    return ShapedType::isDynamic(size) ? "N" : std::to_string(size);
  });
  return emitError(user->getLoc())
         << "the size of axis " << cluster.getAxisName(unknown - shape.begin())
         << " of mesh @" << cluster.getSymName()
         << " is dynamic, but is needed here; give it with "
         << "--mesh-bind-shape='mesh=" << cluster.getSymName()
         << " shape=" << llvm::join(example, ",") << "', or to mesh-run with "
         << "--mesh-shape " << llvm::join(example, "x");
}

template <typename QueryOp>
static LogicalResult verifyQuery(QueryOp op, SymbolTableCollection &symbols) {
  FailureOr<ClusterOp> cluster =
      verifyMeshAxes(op, op.getMeshAttr(), op.getAxes(), &symbols); // C1
  if (failed(cluster))
    return failure();
  size_t expected =
      op.getAxes().empty() ? cluster->getShape().size() : op.getAxes().size();
  if (op.getNumResults() != expected) // C2
    return op.emitError() << "Unexpected number of results "
                          << op.getNumResults() << ". Expected " << expected
                          << ".";
  return success();
}

LogicalResult ClusterShapeOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyQuery(*this, symbols);
}

LogicalResult
ProcessMultiIndexOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyQuery(*this, symbols);
}

LogicalResult
ProcessLinearIndexOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyMeshAxes(*this, getMeshAttr(), {}, &symbols);
}
