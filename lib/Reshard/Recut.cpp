#include "lib/Reshard/Recut.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

using namespace mlir;
using namespace mlir::mesh;

/// Each round has tables with an entry per member.
static constexpr int64_t kMaxDevices = 1 << 16;

static std::vector<Transfer> listTransfers(const Recut &recut) {
  std::vector<Transfer> transfers;
  bool isCyclic = recut.order == Order::Cyclic;
  int64_t end =
      std::min(recut.newSize, recut.oldSize - (isCyclic ? 0 : recut.offset));
  for (int64_t index = std::max<int64_t>(0, -recut.offset); index < end;) {
    int64_t old = (index + recut.offset) % recut.oldSize;
    int64_t from = old % recut.oldChunk, to = index % recut.newChunk;
    int64_t length = std::min({recut.oldChunk - from, recut.newChunk - to,
                               recut.oldSize - old, end - index});
    int64_t receiver = index / recut.newChunk;
    if (recut.order == Order::Descending)
      receiver = recut.devices - 1 - receiver;
    transfers.push_back({old / recut.oldChunk, receiver, from, to, length});
    index += length;
  }
  return transfers;
}

/// That of an all_gather of old chunks, or of an all_to_all of new ones.
static int64_t getCollectiveCost(const Recut &recut) {
  return (recut.devices - 1) * std::min(recut.oldChunk, recut.newChunk);
}

static int64_t getCost(const RecutPlan &plan) {
  int64_t cost = 0;
  for (const Round &round : plan.rounds)
    cost += round.width;
  return cost;
}

std::optional<RecutPlan> mesh::planRecut(const Recut &recut) {
  if (recut.devices > kMaxDevices)
    return std::nullopt;

  // A round costs as much as its longest transfer, so long ones go together.
  std::vector<Transfer> transfers = listTransfers(recut);
  llvm::stable_sort(transfers, [](const Transfer &a, const Transfer &b) {
    return a.length > b.length;
  });

  RecutPlan plan;
  // Bit r is set if the member is busy in round r.
  std::vector<uint64_t> sends(recut.devices), receives(recut.devices);
  for (const Transfer &transfer : transfers) {
    Round *round = &plan.kept;
    if (transfer.sender != transfer.receiver) {
      size_t first = llvm::countr_one(sends[transfer.sender] |
                                      receives[transfer.receiver]);
      if (first == std::numeric_limits<uint64_t>::digits)
        return std::nullopt;
      sends[transfer.sender] |= uint64_t(1) << first;
      receives[transfer.receiver] |= uint64_t(1) << first;
      if (first == plan.rounds.size())
        plan.rounds.emplace_back();
      round = &plan.rounds[first];
    }
    round->width = std::max(round->width, transfer.length);
    round->transfers.push_back(transfer);
  }
  // A tie goes to whichever takes fewer ops.
  if (getCost(plan) + (plan.rounds.size() > 1) > getCollectiveCost(recut))
    return std::nullopt;
  return plan;
}

int64_t mesh::getRecutCost(const Recut &recut) {
  if (recut.devices == 1 || recut.isIdentity())
    return 0;
  std::optional<RecutPlan> plan = planRecut(recut);
  return plan ? getCost(*plan) : getCollectiveCost(recut);
}
