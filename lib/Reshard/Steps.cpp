// What each step of a schedule does to the shard, and what it costs.

#include "lib/Reshard/Schedule.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mesh;

/// Charges `shards` times the current shard. Returns the new step, if steps are
/// being kept.
Step *Schedule::record(Step::Kind kind, ArrayRef<Part> group, double shards) {
  if (shards > 0) {
    for (const Dimension &dim : dims)
      if (ShapedType::isStatic(dim.extent))
        shards *= dim.extent;
    outcome.price = outcome.price + Price{std::round(shards), 1};
  }
  if (!plan)
    return nullptr;
  Step &step = plan->emplace_back();
  step.kind = kind;
  step.parts.assign(group.begin(), group.end());
  return &step;
}

void Schedule::realign(unsigned d, int64_t newExtent) {
  Dimension &dim = dims[d];
  if (dim.extent == newExtent)
    return;
  PartList group = dim.getHolders();
  Recut recut{parts.sizeOf(group), dim.size, dim.extent, dim.size, newExtent};
  int64_t moved = planner.getCost(recut);
  if (moved > 0)
    outcome.realigned.push_back(d);
  if (Step *step = record(Step::Realign, group, double(moved) / dim.extent)) {
    step->dim = d;
    step->recut = recut;
  }
  dim.extent = newExtent;
}

/// Cuts a dimension as if it had its padded size. Waiting until a step needs
/// that keeps the shard small, and leaves other dimensions as they are.
void Schedule::pad(unsigned d) {
  Dimension &dim = dims[d];
  if (!std::exchange(dim.isPadded, true) && dim.paddedSize != dim.size)
    realign(d, dim.paddedSize / parts.sizeOf(dim.getHolders()));
}

void Schedule::trim(unsigned d) {
  Dimension &dim = dims[d];
  if (dim.paddedSize != dim.size)
    realign(d, llvm::divideCeil(dim.size, parts.sizeOf(dim.getHolders())));
}

/// Has the parts of `group` take the digits `split` and release `concat`.
void Schedule::move(Step::Kind kind, ArrayRef<Part> group,
                    ArrayRef<DigitRef> split, ArrayRef<DigitRef> concat) {
  for (ArrayRef<DigitRef> refs : {concat, split})
    for (DigitRef ref : refs)
      pad(ref.dim);

  double devices = parts.sizeOf(group), shards = 0;
  if (kind == Step::AllGather)
    shards = devices - 1;
  else if (kind == Step::ReduceScatter || kind == Step::AllToAll)
    shards = 1 - 1 / devices;
  if (Step *step = record(kind, group, shards))
    step->view = getView(dims, split, concat);

  for (auto [part, ref] : llvm::zip(group, split)) {
    at(ref).holder = part;
    dims[ref.dim].extent /= at(ref).size;
  }
  for (DigitRef ref : concat) {
    at(ref).holder = kLocal;
    dims[ref.dim].extent *= at(ref).size;
  }
}

/// Makes one step for each run of adjacent digits, which costs no more than a
/// single step would and needs no transpose.
void Schedule::moveByRuns(Step::Kind kind, ArrayRef<Handover> handovers) {
  PartList group;
  SmallVector<DigitRef, 8> run;
  auto flush = [&] {
    if (kind == Step::AllGather || kind == Step::Embed)
      move(kind, group, {}, run);
    else
      move(kind, group, run, {});
    group.clear();
    run.clear();
  };
  for (auto [part, digit] : handovers) {
    if (!run.empty() &&
        !(digit == DigitRef{run.back().dim, run.back().index + 1}))
      flush();
    group.push_back(part);
    run.push_back(digit);
  }
  if (!run.empty())
    flush();
}
