#include "dialect/mesh/Checks.h"
#include "dialect/mesh/Geometry.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;
using namespace mlir::mesh;

//===----------------------------------------------------------------------===//
// Builders
//===----------------------------------------------------------------------===//

static Type inferType(Value input, ClusterOp mesh, ArrayRef<int16_t> axes,
                      std::optional<int64_t> cutDim,
                      std::optional<int64_t> joinedDim) {
  auto type = cast<RankedTensorType>(input.getType());
  std::optional<SmallVector<int64_t>> shape = getCollectiveShape(
      type.getShape(), mesh.getGroupSize(axes), cutDim, joinedDim);
  // The verifier reports an overflow.
  return shape ? type.clone(*shape) : type;
}

void AllGatherOp::build(OpBuilder &builder, OperationState &state, Value input,
                        ClusterOp mesh, ArrayRef<int16_t> axes,
                        int64_t gatherAxis) {
  build(builder, state, inferType(input, mesh, axes, {}, gatherAxis),
        mesh.getSymName(), axes, input, gatherAxis);
}

void AllReduceOp::build(OpBuilder &builder, OperationState &state, Value input,
                        ClusterOp mesh, ArrayRef<int16_t> axes,
                        Partial reduction) {
  build(builder, state, input.getType(), mesh.getSymName(), axes, input,
        reduction);
}

void AllSliceOp::build(OpBuilder &builder, OperationState &state, Value input,
                       ClusterOp mesh, ArrayRef<int16_t> axes,
                       int64_t sliceAxis) {
  build(builder, state, inferType(input, mesh, axes, sliceAxis, {}),
        mesh.getSymName(), axes, input, sliceAxis);
}

void AllToAllOp::build(OpBuilder &builder, OperationState &state, Value input,
                       ClusterOp mesh, ArrayRef<int16_t> axes,
                       int64_t splitAxis, int64_t concatAxis) {
  build(builder, state, inferType(input, mesh, axes, splitAxis, concatAxis),
        mesh.getSymName(), axes, input, splitAxis, concatAxis);
}

void ReduceScatterOp::build(OpBuilder &builder, OperationState &state,
                            Value input, ClusterOp mesh, ArrayRef<int16_t> axes,
                            Partial reduction, int64_t scatterAxis) {
  build(builder, state, inferType(input, mesh, axes, scatterAxis, {}),
        mesh.getSymName(), axes, input, reduction, scatterAxis);
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

namespace {
/// Runs a chain of checks on a collective, up to the first that fails.
class Verifier {
public:
  Verifier(CollectiveOpInterface op, SymbolTableCollection &symbols)
      : op(op), input(op.getInput().getType()),
        result(op.getResult().getType()) {
    mesh = verifyMeshAxes(op, op.getMeshAttr(), op.getMeshAxes(), &symbols)
               .value_or(nullptr);
    ok = mesh && succeeded(verifyTensorLimits(op, input)) &&
         succeeded(verifyTensorLimits(op, result));
  }

  operator LogicalResult() const { return success(ok); }

  Verifier &check(function_ref<LogicalResult()> rule) {
    ok = ok && succeeded(rule());
    return *this;
  }

  Verifier &checkReduction(Partial reduction) {
    return check([&] {
      return verifyReduction(reduction, result.getElementType(),
                             [&] { return emitError(); });
    });
  }

  Verifier &checkMember(StringRef name, ArrayRef<int64_t> coordinates,
                        ValueRange dynamic) {
    return check([&] { return verifyMember(name, coordinates, dynamic); });
  }

  /// The names are what the op calls its cut and joined dimensions.
  Verifier &checkShape(StringRef cutName, StringRef joinedName) {
    return check([&] { return verifyDim(cutName, op.getCutDim()); })
        .check([&] { return verifyDim(joinedName, op.getJoinedDim()); })
        .check([&] { return verifyShape(cutName); });
  }

  int64_t getGroupSize() { return mesh.getGroupSize(op.getMeshAxes()); }

private:
  InFlightDiagnostic emitError() { return mlir::emitError(op.getLoc()); }
  LogicalResult verifyMember(StringRef name, ArrayRef<int64_t> coordinates,
                             ValueRange dynamic);
  LogicalResult verifyDim(StringRef name, std::optional<int64_t> dim);
  LogicalResult verifySize(int64_t dim, int64_t expected);
  LogicalResult verifyShape(StringRef cutName);

  CollectiveOpInterface op;
  RankedTensorType input, result;
  ClusterOp mesh;
  bool ok;
};
} // namespace

LogicalResult Verifier::verifyMember(StringRef name,
                                     ArrayRef<int64_t> coordinates,
                                     ValueRange dynamic) {
  ArrayRef<int16_t> axes = op.getMeshAxes();
  if (coordinates.size() != axes.size())
    return emitError() << "In-group device \"" << name
                       << "\" has unexpected multi-index size "
                       << coordinates.size() << ". Expected " << axes.size()
                       << ".";
  size_t numDynamic = llvm::count(coordinates, ShapedType::kDynamic);
  if (numDynamic != dynamic.size())
    return emitError() << "In-group device \"" << name << "\" has "
                       << numDynamic << " dynamic coordinates, but "
                       << dynamic.size() << " operands for them.";
  for (auto [index, coordinate, axis] : llvm::enumerate(coordinates, axes)) {
    int64_t size = mesh.getShape()[axis];
    if (ShapedType::isDynamic(size))
      size = ClusterOp::kMaxDevices;
    if (ShapedType::isStatic(coordinate) &&
        (coordinate < 0 || coordinate >= size))
      return emitError() << "Out of bounds coordinate " << index
                         << " for in-group device \"" << name << "\". Got "
                         << coordinate
                         << ", but expected value in the range [0, " << size - 1
                         << "].";
  }
  return success();
}

LogicalResult Verifier::verifyDim(StringRef name, std::optional<int64_t> dim) {
  if (!dim || (*dim >= 0 && *dim < input.getRank()))
    return success();
  return emitError() << name << " axis " << *dim << " is out of bounds [0, "
                     << input.getRank() << ").";
}

LogicalResult Verifier::verifySize(int64_t dim, int64_t expected) {
  if (result.isDynamicDim(dim) || result.getDimSize(dim) == expected)
    return success();
  return emitError() << "Dimension size mismatch for result axis " << dim
                     << ". Expected "
                     << (ShapedType::isDynamic(expected)
                             ? "dynamic"
                             : std::to_string(expected))
                     << ", but got " << result.getDimSize(dim) << ".";
}

LogicalResult Verifier::verifyShape(StringRef cutName) {
  std::optional<int64_t> cut = op.getCutDim(), joined = op.getJoinedDim();
  int64_t group = getGroupSize();
  std::optional<SmallVector<int64_t>> expected =
      getCollectiveShape(input.getShape(), group, cut, joined);
  if (!expected)
    return emitError() << "the size of " << group << " joined " << input
                       << " overflows the limit of 64 bits";
  for (int64_t dim : llvm::seq(input.getRank()))
    if ((!cut || (dim != cut && dim != joined)) &&
        failed(verifySize(dim, (*expected)[dim])))
      return failure();
  if (!cut)
    return success();
  if (joined && failed(verifySize(*joined, (*expected)[*joined])))
    return failure();

  int64_t size = input.getDimSize(*cut);
  if (ShapedType::isStatic(size) && ShapedType::isStatic(group) &&
      size % group != 0)
    return emitError() << "Operand dimension size " << size
                       << " is not divisible by collective device group size "
                       << group << " for " << cutName.lower() << " axis "
                       << *cut << ".";
  return verifySize(*cut, (*expected)[*cut]);
}

LogicalResult AllGatherOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols).checkShape("", "Gather");
}

LogicalResult AllReduceOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols).checkReduction(getReduction());
}

LogicalResult AllSliceOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols).checkShape("Slice", "");
}

LogicalResult AllToAllOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols).checkShape("Split", "Concat");
}

LogicalResult BroadcastOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols)
      .checkMember("root", getRoot(), getRootDynamic());
}

LogicalResult GatherOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols)
      .checkMember("root", getRoot(), getRootDynamic())
      .checkShape("", "Gather");
}

static LogicalResult verifyPairs(PermuteOp op, ArrayRef<int64_t> pairs,
                                 int64_t group) {
  if (pairs.size() % 2 != 0)
    return op.emitOpError("pairs must hold an even number of positions");
  if (ShapedType::isDynamic(group))
    group = ClusterOp::kMaxDevices;
  std::array<DenseSet<int64_t>, 2> seen;
  for (auto [index, position] : llvm::enumerate(pairs)) {
    if (position < 0 || position >= group)
      return op.emitOpError() << "position " << position
                              << " is out of bounds [0, " << group << ")";
    if (!seen[index % 2].insert(position).second)
      return op.emitOpError()
             << "position " << position << (index % 2 ? " receives" : " sends")
             << " twice";
  }
  return success();
}

LogicalResult PermuteOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Verifier verifier(*this, symbols);
  return verifier.check([&]() -> LogicalResult {
    if (!getPairsAttr() == !getSourceAxesAttr()) // C1
      return emitOpError("needs exactly one of pairs and source_axes");
    if (getPairsAttr()) // C2
      return verifyPairs(*this, getPairsAttr(), verifier.getGroupSize());
    ArrayRef<int16_t> source = getSourceAxesAttr(), axes = getMeshAxes();
    if (!std::is_permutation(source.begin(), source.end(), axes.begin(),
                             axes.end())) // C3
      return emitOpError("source_axes [")
             << source << "] is not a permutation of mesh_axes [" << axes
             << "]";
    return success();
  });
}

LogicalResult RecvOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Verifier verifier(*this, symbols);
  if (getSourceAttr())
    return verifier.checkMember("source", getSourceAttr(), getSourceDynamic());
  if (!getSourceDynamic().empty())
    return emitOpError("has coordinate operands, but no source");
  return verifier;
}

LogicalResult ReduceOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols)
      .checkMember("root", getRoot(), getRootDynamic())
      .checkReduction(getReduction());
}

LogicalResult
ReduceScatterOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols)
      .checkShape("Scatter", "")
      .checkReduction(getReduction());
}

LogicalResult ScatterOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols)
      .checkMember("root", getRoot(), getRootDynamic())
      .checkShape("Scatter", "");
}

LogicalResult SendOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols)
      .checkMember("destination", getDestination(), getDestinationDynamic());
}

LogicalResult ShiftOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return Verifier(*this, symbols).check([&]() -> LogicalResult {
    if (llvm::is_contained(getMeshAxes(), getShiftAxis()))
      return success();
    return emitError() << "Invalid shift axis " << getShiftAxis()
                       << ". It must be one of the grouping mesh axes.";
  });
}
