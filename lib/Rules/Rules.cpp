#include "lib/Rules/Rules.h"

#include "lib/Analysis/Linearity.h"
#include "lib/Reshard/Identity.h"
#include "lib/Rules/BuiltinRules.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;

SmallVector<OpOperand *> mesh::getTensorUses(Operation *op) {
  SmallVector<OpOperand *> uses;
  auto add = [&](OpOperand &use) {
    if (isa<RankedTensorType>(use.get().getType()))
      uses.push_back(&use);
  };
  llvm::for_each(op->getOpOperands(), add);
  for (Region &region : op->getRegions())
    region.walk([&](Operation *nested) {
      for (OpOperand &use : nested->getOpOperands())
        if (!op->isAncestor(use.get().getParentRegion()->getParentOp()))
          add(use);
    });
  return uses;
}

static FactorRule getWholeRule(Operation *op, ArrayRef<OpOperand *> uses) {
  auto types = llvm::map_to_vector(
      uses, [](OpOperand *use) { return use->get().getType(); });
  return FactorRule(types, op->getResultTypes());
}

FactorRule mesh::getWholeRule(Operation *op) {
  return ::getWholeRule(op, getTensorUses(op));
}

Operation *mesh::findVisibleEffect(Operation *op) {
  auto isVisible = [](Operation *nested) {
    if (nested->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
        nested->hasTrait<OpTrait::IsTerminator>() ||
        isa<cf::AssertOp, CallOpInterface>(nested) ||
        isa_and_nonnull<MeshDialect>(nested->getDialect()))
      return false;
    auto effects = dyn_cast<MemoryEffectOpInterface>(nested);
    return !effects || effects.hasEffect<MemoryEffects::Write>();
  };
  Operation *found = nullptr;
  op->walk([&](Operation *nested) {
    if (!found && isVisible(nested))
      found = nested;
  });
  return found;
}

/// A collective in a manual region treats each index of the dimensions that it
/// does not name alike, so the free axes may split those.
static void populateCollectiveRule(FactorRule &rule, CollectiveOpInterface op) {
  // The two ends of a message would have to agree on a layout.
  if (isa<SendOp, RecvOp>(op))
    return;
  for (int64_t dim : llvm::seq(op.getInput().getType().getRank()))
    if (dim != op.getCutDim() && dim != op.getJoinedDim())
      rule.shareDim(dim);
}

static void populateSoftmaxRule(FactorRule &rule, linalg::SoftmaxOp op) {
  for (uint64_t dim : llvm::seq(rule.operands[0].dims.size()))
    if (dim != op.getDimension())
      rule.shareDim(dim);
  if (rule.operands[1].type.hasStaticShape())
    rule.operands[1].role = TensorMap::ShapeOnly;
}

/// A static size is known without the tensor, and a dynamic one is never split.
static void populateShapeQueryRule(FactorRule &rule, Operation *op) {
  if (rule.operands.empty())
    return;
  auto dim = dyn_cast<tensor::DimOp>(op);
  if (rule.operands[0].type.hasStaticShape())
    rule.operands[0].role = TensorMap::ShapeOnly;
  else if (!dim || dim.getConstantIndex())
    rule.shareAllDims();
}

/// Returns false if `op` has no built-in rule.
static bool populateBuiltinRule(FactorRule &rule, Operation *op) {
  bool known = true;
  TypeSwitch<Operation *>(op)
      .Case<MatmulOp, tensor::CollapseShapeOp, tensor::ConcatOp,
            tensor::ExpandShapeOp, tensor::ExtractOp, tensor::ExtractSliceOp,
            tensor::InsertOp, tensor::InsertSliceOp, tensor::PadOp,
            tensor::ReshapeOp>([&](auto op) { populateRule(rule, op); })
      .Case([&](linalg::LinalgOp op) {
        known = op.hasPureTensorSemantics() && !findVisibleEffect(op);
        if (known)
          populateRule(rule, op);
      })
      .Case([&](linalg::SoftmaxOp op) {
        known = op.hasPureTensorSemantics();
        if (known)
          populateSoftmaxRule(rule, op);
      })
      .Case<tensor::DimOp, tensor::RankOp>(
          [&](auto) { populateShapeQueryRule(rule, op); })
      .Case([&](CollectiveOpInterface op) { populateCollectiveRule(rule, op); })
      .Case([&](arith::ConstantOp op) {
        if (isa<SplatElementsAttr>(op.getValue()))
          rule.shareAllDims();
      })
      .Case<tensor::CastOp, tensor::BitcastOp>([&](auto) {
        if (rule.getNumPorts() == 2)
          rule.shareAllDims();
      })
      .Case<PCastOp, tensor::EmptyOp, tensor::SplatOp>(
          [&](auto) { rule.shareAllDims(); })
      .Case<tensor::FromElementsOp>([](auto) {})
      .Default([&](auto) {
        known = op->hasTrait<OpTrait::Elementwise>() && !findVisibleEffect(op);
        if (known)
          rule.shareAllDims();
      });
  return known;
}

/// Tries every set of a few data operands. Of many, it tries each and all.
static void findLinearSets(FactorRule &rule, Operation *op,
                           ArrayRef<OpOperand *> uses) {
  SmallVector<unsigned, 2> data, inits;
  for (auto [port, operand] : llvm::enumerate(rule.operands))
    if (operand.role != TensorMap::ShapeOnly)
      (operand.role == TensorMap::Init ? inits : data).push_back(port);

  auto check = [&](SmallVector<unsigned, 2> set) {
    llvm::append_range(set, inits);
    if (!set.empty() &&
        isLinear(op, llvm::map_to_vector(
                         set, [&](unsigned port) { return uses[port]; })))
      rule.linearIn.push_back(std::move(set));
  };
  check(data);
  if (data.size() < 2 || data.size() > 8)
    return;
  for (unsigned port : data) {
    check({port});
    if (data.size() == 3)
      check(llvm::filter_to_vector<2>(
          data, [&](unsigned other) { return other != port; }));
  }
}

/// Contributions need an identity, to stand for padding and for all but one
/// device's init. Tensors of vectors, for example, have none.
static bool canBePending(const TensorMap &tensor) {
  return getIdentity(tensor.reduction, tensor.type.getElementType()) != nullptr;
}

std::optional<FactorRule> mesh::getFactorRule(Operation *op) {
  SmallVector<OpOperand *> uses = getTensorUses(op);
  FactorRule rule = ::getWholeRule(op, uses);
  auto provider = dyn_cast<FactorRuleOpInterface>(op);
  if (provider) {
    provider.populateFactorRule(rule);
    for (Factor &factor : rule.factors)
      factor.evenOnly = true;
  } else if (!populateBuiltinRule(rule, op)) {
    return std::nullopt;
  }

  if (!llvm::all_of(rule.results, canBePending)) {
    for (Factor &factor : rule.factors)
      if (factor.kind == Factor::Reduction)
        factor.kind = Factor::Whole;
    rule.linearIn.clear();
    return rule;
  }
  bool hasBools = llvm::any_of(rule.results, [](const TensorMap &result) {
    return result.type.getElementType().isInteger(1);
  });
  if (!provider && !hasBools && !rule.results.empty() &&
      !isa<CollectiveOpInterface, PCastOp>(op))
    findLinearSets(rule, op, uses);
  return rule;
}

std::optional<FactorRule> RuleCache::get(Operation *op) {
  constexpr size_t kMaxBodies = 16;
  // The value of a scalar operand can matter: a fill of zero is linear.
  if (!isa<linalg::LinalgOp>(op) ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return getFactorRule(op);

  auto &similar =
      known[{op->getName(), op->getAttrDictionary(),
             FunctionType::get(op->getContext(), op->getOperandTypes(),
                               op->getResultTypes())}];
  for (auto &[other, rule] : similar)
    if (OperationEquivalence::isRegionEquivalentTo(
            &op->getRegion(0), &other->getRegion(0),
            OperationEquivalence::IgnoreLocations))
      return rule;
  std::optional<FactorRule> rule = getFactorRule(op);
  if (rule && similar.size() < kMaxBodies)
    similar.emplace_back(op, *rule);
  return rule;
}
