#include "lib/Cost/Memory.h"

#include "dialect/mesh/Geometry.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::mesh;
using llvm::SaturatingAdd;
using llvm::SaturatingMultiply;

uint64_t mesh::getTensorBytes(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? SaturatingMultiply(countElements(tensor.getShape()),
                                     getElementBytes(tensor.getElementType()))
                : 0;
}

namespace {
/// The memory of a tensor and of its reshapes.
struct Allocation {
  uint64_t bytes;
  /// The op of the block that needs it last.
  Operation *lastUser;
};
} // namespace

static bool isReshape(Operation *op) {
  return isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
                         tensor::ReshapeOp, tensor::CastOp>(op);
}

static Allocation getAllocation(OpResult result) {
  Operation *maker = result.getOwner();
  SplatElementsAttr splat;
  if (isReshape(maker) ||
      isa<tensor::EmptyOp, linalg::FillOpInterface>(maker) ||
      matchPattern(result, m_Constant(&splat)))
    return {0, maker};

  Allocation allocation{getTensorBytes(result.getType()), maker};
  SmallVector<Value> aliases{result};
  while (allocation.bytes != 0 && !aliases.empty()) {
    for (Operation *user : aliases.pop_back_val().getUsers()) {
      if (isReshape(user))
        aliases.push_back(user->getResult(0));
      Block *block = maker->getBlock();
      user = block->findAncestorOpInBlock(*user);
      if (!user)
        allocation.lastUser = &block->back();
      else if (allocation.lastUser->isBeforeInBlock(user))
        allocation.lastUser = user;
    }
  }
  return allocation;
}

/// Returns the value whose memory `result` takes over, if any.
static Value getUpdated(OpResult result) {
  Operation *op = result.getOwner();
  if (isReshape(op))
    return op->getOperand(0);
  if (auto writer = dyn_cast<DestinationStyleOpInterface>(op))
    return writer.getTiedOpOperand(result)->get();
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  OpOperand *init =
      loop && loop.getLoopResults() ? loop.getTiedLoopInit(result) : nullptr;
  return init ? init->get() : nullptr;
}

/// Adds `value` and what it is updated from, for as long as `canHold` allows.
static void addUpdates(Value value, DenseSet<Value> &values,
                       function_ref<bool(Operation *)> canHold) {
  while (auto result = dyn_cast_if_present<OpResult>(value)) {
    if (!canHold(result.getOwner()) || !values.insert(result).second)
      return;
    value = getUpdated(result);
    if (auto loop = dyn_cast<LoopLikeOpInterface>(result.getOwner());
        loop && value)
      addUpdates(loop.getYieldedValues()[result.getResultNumber()], values,
                 [&](Operation *op) { return loop->isProperAncestor(op); });
  }
}

DenseSet<Value> mesh::findDonatedValues(FunctionOpInterface entry) {
  DenseSet<Value> values;
  if (!entry.getFunctionBody().hasOneBlock())
    return values;
  Block &body = entry.front();
  for (BlockArgument argument : body.getArguments()) {
    auto number = entry.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(),
                                                      kDonatedAttrName);
    if (!number ||
        entry.getResultTypes()[number.getInt()] != argument.getType())
      continue;
    addUpdates(
        body.back().getOperand(number.getInt()), values, [&](Operation *op) {
          return llvm::none_of(argument.getUsers(), [&](Operation *user) {
            return op->isBeforeInBlock(body.findAncestorOpInBlock(*user));
          });
        });
  }
  return values;
}

static uint64_t
getBlockPeak(Block &block, const DenseSet<Value> &donated,
             function_ref<uint64_t(Operation *)> getCalleePeak) {
  DenseMap<Value, Allocation> allocations;
  DenseMap<Operation *, uint64_t> freedAfter;
  uint64_t live = 0, peak = 0;
  for (Operation &op : block) {
    uint64_t made = 0, reused = 0, nested = getCalleePeak(&op);
    for (OpResult result : op.getResults()) {
      Allocation allocation = allocations[result] =
          donated.contains(result) ? Allocation{0, &op} : getAllocation(result);
      made = SaturatingAdd(made, allocation.bytes);
      freedAfter[allocation.lastUser] += allocation.bytes;
    }
    if (auto writer = dyn_cast<DestinationStyleOpInterface>(op))
      for (Value init : llvm::SmallSetVector<Value, 2>(llvm::from_range,
                                                       writer.getDpsInits()))
        if (Allocation allocation = allocations.lookup(init);
            allocation.lastUser == &op)
          reused += allocation.bytes;
    for (Region &region : op.getRegions())
      nested = std::max(nested, getPeakBytes(region, donated, getCalleePeak));

    peak = std::max(peak, SaturatingAdd(live - reused, std::max(made, nested)));
    live = live - freedAfter.lookup(&op) + made;
  }
  return peak;
}

uint64_t mesh::getPeakBytes(Region &region, const DenseSet<Value> &donated,
                            function_ref<uint64_t(Operation *)> getCalleePeak) {
  uint64_t peak = 0;
  for (Block &block : region)
    peak = std::max(peak, getBlockPeak(block, donated, getCalleePeak));
  return peak;
}
