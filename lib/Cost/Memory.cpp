#include "lib/Cost/Memory.h"

#include "dialect/mesh/Geometry.h"
#include "lib/Cost/Timeline.h"
#include "lib/Rules/FactorRule.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::mesh;

uint64_t mesh::getTensorBytes(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? llvm::SaturatingMultiply(
                      countElements(tensor.getShape()),
                      getElementBytes(tensor.getElementType()))
                : 0;
}

namespace {
/// The memory of a tensor and of its aliases, or else of what a call runs.
struct Allocation {
  Operation *op;
  /// Null for a call.
  Value value;
  uint64_t bytes;
  Span live;
};
} // namespace

static Span getLifetime(const Timeline &timeline, OpResult result,
                        int64_t birth) {
  Span live{birth, timeline.getSpan(result.getOwner()).end};
  for (SmallVector<Value> aliases{result}; !aliases.empty();) {
    for (OpOperand &use : aliases.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (user->getBlock() != result.getParentBlock() ||
          use.getOperandNumber() >= user->getNumResults() ||
          !getAliased(user->getResult(use.getOperandNumber())))
        live.end = std::max(live.end, timeline.getNeed(use).end);
      else
        aliases.push_back(user->getResult(use.getOperandNumber()));
    }
  }
  return live;
}

MemoryProfile
mesh::getMemoryProfile(Region &body, bool isEntry,
                       function_ref<uint64_t(Operation *)> getCalleePeak) {
  Timeline timeline;
  if (isEntry)
    timeline.addDonations(cast<FunctionOpInterface>(body.getParentOp()));
  timeline.append(body);

  std::vector<Allocation> allocations;
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    int64_t begin = timeline.getSpan(op).begin;
    if (isa<CallOpInterface>(op))
      allocations.push_back(
          {op, nullptr, getCalleePeak(op), {begin, begin + 1}});
    for (OpResult result : op->getResults())
      if (uint64_t bytes = getTensorBytes(result.getType()))
        if (std::optional<int64_t> birth = timeline.getBirth(result))
          allocations.push_back(
              {op, result, bytes, getLifetime(timeline, result, *birth)});
    return isa<FactorRuleOpInterface>(op) ? WalkResult::skip()
                                          : WalkResult::advance();
  });

  std::vector<__int128> changes(timeline.getLength() + 1);
  for (const Allocation &allocation : allocations) {
    changes[allocation.live.begin] += allocation.bytes;
    changes[allocation.live.end] -= allocation.bytes;
  }
  MemoryProfile profile;
  __int128 held = 0;
  for (__int128 change : changes)
    profile.bytes.push_back(static_cast<uint64_t>(std::min<__int128>(
        held += change, std::numeric_limits<uint64_t>::max())));

  int64_t peak = llvm::max_element(profile.bytes) - profile.bytes.begin();
  profile.peakBytes = profile.bytes[peak];
  for (const Allocation &allocation : allocations) {
    if (peak < allocation.live.begin || peak >= allocation.live.end)
      continue;
    if (allocation.value)
      profile.live.push_back(allocation.value);
    else
      profile.call = allocation.op;
  }
  return profile;
}
