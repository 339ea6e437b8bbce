#include "lib/Reshard/RechunkPlan.h"

#include "lib/Cost/Traffic.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

using namespace mlir;
using namespace mlir::mesh;

/// Each round has tables with an entry per member.
static constexpr int64_t kMaxDevices = 1 << 16;

static std::vector<Transfer> listTransfers(const Rechunk &rechunk) {
  std::vector<Transfer> transfers;
  bool isCyclic = rechunk.order == Order::Cyclic;
  int64_t end = std::min(rechunk.newSize,
                         rechunk.oldSize - (isCyclic ? 0 : rechunk.offset));
  for (int64_t index = std::max<int64_t>(0, -rechunk.offset); index < end;) {
    int64_t old = (index + rechunk.offset) % rechunk.oldSize;
    int64_t from = old % rechunk.oldChunk, to = index % rechunk.newChunk;
    int64_t length = std::min({rechunk.oldChunk - from, rechunk.newChunk - to,
                               rechunk.oldSize - old, end - index});
    int64_t receiver = index / rechunk.newChunk;
    if (rechunk.order == Order::Descending)
      receiver = rechunk.devices - 1 - receiver;
    transfers.push_back({old / rechunk.oldChunk, receiver, from, to, length});
    index += length;
  }
  return transfers;
}

/// That of an all_gather of old chunks, or of an all_to_all of new ones.
static int64_t getCollectiveCost(const Rechunk &rechunk) {
  uint64_t chunk = std::min(rechunk.oldChunk, rechunk.newChunk);
  return getTraffic(Collective::AllGather, chunk, rechunk.devices);
}

static int64_t getCost(const RechunkPlan &plan) {
  int64_t cost = 0;
  for (const Round &round : plan.rounds)
    cost += round.width;
  return cost;
}

std::optional<RechunkPlan> mesh::planRechunk(const Rechunk &rechunk) {
  if (rechunk.devices > kMaxDevices)
    return std::nullopt;

  // A round costs as much as its longest transfer, so long ones go together.
  std::vector<Transfer> transfers = listTransfers(rechunk);
  llvm::stable_sort(transfers, [](const Transfer &a, const Transfer &b) {
    return a.length > b.length;
  });

  RechunkPlan plan;
  // Bit r is set if the member is busy in round r.
  std::vector<uint64_t> sends(rechunk.devices), receives(rechunk.devices);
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
  if (getCost(plan) + (plan.rounds.size() > 1) > getCollectiveCost(rechunk))
    return std::nullopt;
  return plan;
}

int64_t mesh::getRechunkCost(const Rechunk &rechunk) {
  if (rechunk.devices == 1 || rechunk.isIdentity())
    return 0;
  std::optional<RechunkPlan> plan = planRechunk(rechunk);
  return plan ? getCost(*plan) : getCollectiveCost(rechunk);
}
