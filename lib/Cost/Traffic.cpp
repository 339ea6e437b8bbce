#include "lib/Cost/Traffic.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;

/// Returns the numerator and the denominator of the multiple of its operand
/// that a member sends.
static std::pair<uint64_t, uint64_t> getMultiple(Collective kind,
                                                 uint64_t devices) {
  switch (kind) {
  case Collective::AllGather:
    return {devices - 1, 1};
  case Collective::ReduceScatter:
  case Collective::AllToAll:
    return {devices - 1, devices};
  case Collective::AllReduce:
    return {2 * (devices - 1), devices};
  case Collective::Permute:
    return {devices > 1, 1};
  }
  llvm_unreachable("unknown collective");
}

double mesh::getTraffic(Collective kind, double operand, int64_t devices) {
  auto [times, parts] = getMultiple(kind, devices);
  return operand * static_cast<double>(times) / static_cast<double>(parts);
}

uint64_t mesh::getTraffic(Collective kind, uint64_t operand, int64_t devices) {
  auto [times, parts] = getMultiple(kind, devices);
  return llvm::SaturatingMultiplyAdd(
      operand / parts, times, llvm::divideCeil(operand % parts * times, parts));
}

std::optional<Collective> mesh::getCollective(CollectiveOpInterface op) {
  if (isa<RecvOp>(op))
    return std::nullopt;
  return TypeSwitch<Operation *, Collective>(op)
      .Case<AllGatherOp, GatherOp>([](auto) { return Collective::AllGather; })
      .Case<ReduceScatterOp, ScatterOp>(
          [](auto) { return Collective::ReduceScatter; })
      .Case([](AllToAllOp) { return Collective::AllToAll; })
      .Case([](AllReduceOp) { return Collective::AllReduce; })
      .Default(Collective::Permute);
}
