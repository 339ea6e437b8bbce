// What follows from the sizes of a mesh alone.

#include "dialect/mesh/MeshOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::mesh;

/// Call before replacing `op`, a collective or a process index, by something
/// that is neither: it may be all that makes its function per-device.
static void keepPerDevice(RewriterBase &rewriter, Operation *op,
                          FlatSymbolRefAttr mesh) {
  auto function = op->getParentOfType<FunctionOpInterface>();
  if (function && !function->hasAttr(kPerDeviceAttrName) &&
      !op->getParentOfType<ManualOp>())
    rewriter.modifyOpInPlace(
        function, [&] { function->setAttr(kPerDeviceAttrName, mesh); });
}

static ClusterOp lookupMesh(Operation *op, FlatSymbolRefAttr name) {
  return SymbolTable::lookupNearestSymbolFrom<ClusterOp>(op, name);
}

static bool isIdentity(ShiftOp op, ClusterOp mesh) {
  int64_t size = mesh.getShape()[op.getShiftAxis()];
  return op.getOffset() == 0 || (op.getRotate() && ShapedType::isStatic(size) &&
                                 op.getOffset() % size == 0);
}

static bool isIdentity(PermuteOp op, ClusterOp mesh) {
  if (std::optional<ArrayRef<int16_t>> sourceAxes = op.getSourceAxes()) {
    auto isLong = [&](int16_t axis) { return mesh.getShape()[axis] != 1; };
    return llvm::filter_to_vector(*sourceAxes, isLong) ==
           llvm::filter_to_vector(op.getMeshAxes(), isLong);
  }
  ArrayRef<int64_t> pairs = op.getPairsAttr();
  int64_t count = static_cast<int64_t>(pairs.size()) / 2;
  return count == mesh.getGroupSize(op.getMeshAxes()) &&
         llvm::all_of(llvm::seq(count), [&](int64_t pair) {
           return pairs[2 * pair] == pairs[2 * pair + 1];
         });
}

/// Whether `op` does nothing but give each device its own input back.
static bool isIdentity(CollectiveOpInterface op, ClusterOp mesh) {
  // A message to oneself is still a message, and a run-time root is checked.
  if (isa<SendOp, RecvOp>(op) || op->getNumOperands() != 1 ||
      op.getInput().getType() != op.getResult().getType())
    return false;
  if (auto shift = dyn_cast<ShiftOp>(op.getOperation()))
    return isIdentity(shift, mesh);
  if (auto permute = dyn_cast<PermuteOp>(op.getOperation()))
    return isIdentity(permute, mesh);
  return mesh.getGroupSize(op.getMeshAxes()) == 1;
}

/// Replaces each result of `op` that `evaluate` knows from the size of its
/// axis, and asks one new query for the others.
template <typename QueryOp>
static void
foldQuery(QueryOp op, ClusterOp mesh, PatternRewriter &rewriter,
          function_ref<std::optional<int64_t>(int64_t size)> evaluate) {
  SmallVector<Value> results(op.getNumResults());
  SmallVector<int16_t> unknown;
  for (auto [index, result] : llvm::enumerate(results)) {
    int16_t axis = op.getAxisOf(index);
    if (std::optional<int64_t> value = evaluate(mesh.getShape()[axis]))
      result = arith::ConstantIndexOp::create(rewriter, op.getLoc(), *value);
    else
      unknown.push_back(axis);
  }
  if (!unknown.empty()) {
    auto rest = QueryOp::create(rewriter, op.getLoc(), mesh, unknown);
    auto next = rest->result_begin();
    for (Value &result : results)
      result = result ? result : *next++;
  }
  rewriter.replaceOp(op, results);
}

/// Counts the axes that `op` asks about whose size satisfies `predicate`.
template <typename QueryOp>
static unsigned countAxes(QueryOp op, ClusterOp mesh,
                          function_ref<bool(int64_t size)> predicate) {
  return llvm::count_if(llvm::seq(op.getNumResults()), [&](unsigned index) {
    return predicate(mesh.getShape()[op.getAxisOf(index)]);
  });
}

namespace {

struct EraseIdentityCollective final
    : OpInterfaceRewritePattern<CollectiveOpInterface> {
  using Base::Base;

  LogicalResult matchAndRewrite(CollectiveOpInterface op,
                                PatternRewriter &rewriter) const override {
    ClusterOp mesh = lookupMesh(op, op.getMeshAttr());
    if (!mesh || !isIdentity(op, mesh))
      return rewriter.notifyMatchFailure(op, "not an identity");
    keepPerDevice(rewriter, op, op.getMeshAttr());
    rewriter.replaceOp(op, op.getInput());
    return success();
  }
};

/// A static size is a constant.
struct FoldClusterShape final : OpRewritePattern<ClusterShapeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(ClusterShapeOp op,
                                PatternRewriter &rewriter) const override {
    ClusterOp mesh = lookupMesh(op, op.getMeshAttr());
    if (!mesh || countAxes(op, mesh, ShapedType::isStatic) == 0)
      return rewriter.notifyMatchFailure(op, "all sizes are dynamic");
    foldQuery(op, mesh, rewriter, [](int64_t size) {
      return ShapedType::isStatic(size) ? std::optional(size) : std::nullopt;
    });
    return success();
  }
};

/// The coordinate on an axis of size 1 is 0.
struct FoldProcessMultiIndex final : OpRewritePattern<ProcessMultiIndexOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(ProcessMultiIndexOp op,
                                PatternRewriter &rewriter) const override {
    ClusterOp mesh = lookupMesh(op, op.getMeshAttr());
    unsigned known =
        mesh ? countAxes(op, mesh, [](int64_t size) { return size == 1; }) : 0;
    if (known == 0)
      return rewriter.notifyMatchFailure(op, "no axis has size 1");
    if (known == op.getNumResults())
      keepPerDevice(rewriter, op, op.getMeshAttr());
    foldQuery(op, mesh, rewriter, [](int64_t size) {
      return size == 1 ? std::optional<int64_t>(0) : std::nullopt;
    });
    return success();
  }
};

/// So is the index of the only device.
struct FoldProcessLinearIndex final : OpRewritePattern<ProcessLinearIndexOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(ProcessLinearIndexOp op,
                                PatternRewriter &rewriter) const override {
    ClusterOp mesh = lookupMesh(op, op.getMeshAttr());
    if (!mesh || mesh.getNumDevices() != 1)
      return rewriter.notifyMatchFailure(op, "there may be several devices");
    keepPerDevice(rewriter, op, op.getMeshAttr());
    rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(op, 0);
    return success();
  }
};

} // namespace

void MeshDialect::getCanonicalizationPatterns(
    RewritePatternSet &patterns) const {
  patterns.add<EraseIdentityCollective, FoldClusterShape,
               FoldProcessLinearIndex, FoldProcessMultiIndex>(getContext());
}
