#include "dialect/mesh/PerDevice.h"
#include "lib/Raise/Families.h"
#include "lib/Raise/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::mesh {
#define GEN_PASS_DEF_RAISEPASS
#include "lib/Raise/Passes.h.inc"
} // namespace mlir::mesh

using namespace mlir;
using namespace mlir::mesh;

/// Most linalg ops are elementwise, and no pattern starts at those.
static bool isCandidate(linalg::LinalgOp op) {
  return op->getNumResults() > 1 || op.getNumReductionLoops() != 0 ||
         !op.getBlock()->getOps<tensor::ExtractOp>().empty();
}

/// Returns the ops at which a pattern may start, in program order.
static SmallVector<Operation *> collectCandidates(Operation *function) {
  SmallVector<Operation *> ops;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    bool mayStart = structured
                        ? isCandidate(structured)
                        : isa<tensor::CollapseShapeOp, tensor::ConcatOp,
                              tensor::ExtractSliceOp, tensor::InsertSliceOp,
                              tensor::PadOp, tensor::ReshapeOp, scf::ForOp,
                              LookupOp, ShiftedSlicesOp, UpdateOp>(op);
    if (mayStart && !op->use_empty() && isPlain(op))
      ops.push_back(op);
    return structured || isa<ManualOp, tensor::PadOp>(op)
               ? WalkResult::skip()
               : WalkResult::advance();
  });
  return ops;
}

using Family = void (*)(Rewriter &, ArrayRef<Operation *>);

template <typename Op, void (*Raise)(Rewriter &, Op)>
static void forEach(Rewriter &b, ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    if (b.isErased(op) || !isa<Op>(op))
      continue;
    b.moveTo(op);
    Raise(b, cast<Op>(op));
  }
}

static void raiseFunction(Operation *function, bool canSplit) {
  Rewriter b(function);
  SmallVector<Operation *> ops = collectCandidates(function);
  auto run = [&](Family family) {
    size_t numErased = b.getNumErased();
    family(b, ops);
    if (b.getNumErased() != numErased)
      ops = collectCandidates(function);
  };
  if (canSplit)
    run(forEach<linalg::GenericOp, raiseArgExtreme>);
  run([](Rewriter &b, ArrayRef<Operation *> ops) {
    // Backwards, as a dropped input may be another op's result.
    forEach<linalg::GenericOp, dropUnused>(
        b, llvm::filter_to_vector(llvm::reverse(ops), [](Operation *op) {
          return op->getNumResults() > 1;
        }));
  });
  run(forEach<linalg::LinalgOp, raiseWindows>);
  run(forEach<linalg::GenericOp, raiseScatter>);
  run(forEach<scf::ForOp, raiseScan>);
  if (!canSplit)
    return;
  run(forEach<linalg::GenericOp, resolveExtracts>);
  run(forEach<LookupOp, resolveLookup>);
  run(forEach<UpdateOp, resolveUpdate>);
  run(unfoldDimensions);
  // The rest consume the slices that those before them make.
  run(raiseRolls);
  run(raiseInsertions);
  shareHalos(b, ops);
}

static void raiseModule(ModuleOp module) {
  bool canSplit = llvm::any_of(module.getOps<ClusterOp>(), [](ClusterOp mesh) {
    return mesh.getNumDevices() != 1;
  });
  PerDeviceFunctions perDevice(module);
  for (auto function : module.getOps<FunctionOpInterface>())
    if (!perDevice.contains(function))
      raiseFunction(function, canSplit);
  for (ModuleOp nested : module.getOps<ModuleOp>())
    raiseModule(nested);
}

namespace {

struct RaisePass final : mesh::impl::RaisePassBase<RaisePass> {
  void runOnOperation() override { raiseModule(getOperation()); }
};

} // namespace
