#include "lib/Reshard/Planner.h"

#include "lib/Reshard/PlanBuilder.h"

using namespace mlir;
using namespace mlir::mesh;

int64_t Planner::getCost(const Rechunk &rechunk) {
  auto [entry, isNew] = rechunkCosts.try_emplace(rechunk.key());
  if (isNew)
    entry->second = getRechunkCost(rechunk);
  return entry->second;
}

/// `from` with the dimensions `whole` gathered, and reduced as far as `to` is.
static Layout getWaypoint(const Layout &from, const Layout &to,
                          ArrayRef<int64_t> whole) {
  Layout waypoint = from;
  for (int64_t dim : whole)
    waypoint.split[dim].clear();
  llvm::erase_if(waypoint.partial, [&](int16_t axis) {
    return from.kind != to.kind || !llvm::is_contained(to.partial, axis);
  });
  return waypoint;
}

Price Planner::search(ArrayRef<int64_t> shape, const Layout &from,
                      const Layout &to, Plan *plan) {
  if (from == to)
    return {};

  std::optional<PlanBuilder::Outcome> best;
  PlanBuilder::Tactic bestTactic = PlanBuilder::Direct;
  for (PlanBuilder::Tactic tactic :
       {PlanBuilder::Direct, PlanBuilder::Borrow, PlanBuilder::Spread}) {
    std::optional<PlanBuilder::Outcome> outcome =
        PlanBuilder(*this, shape, from, to, tactic).run();
    if (outcome && (!best || outcome->price < best->price)) {
      best = std::move(outcome);
      bestTactic = tactic;
    }
    if (best && !best->mayImprove)
      break;
  }

  // On a short dimension, padding can cost more than gathering does. With the
  // dimension whole at one end, neither half has to rechunk it.
  if (!best->rechunked.empty()) {
    Layout waypoint = getWaypoint(from, to, best->rechunked);
    if (waypoint != from &&
        search(shape, from, waypoint) + search(shape, waypoint, to) <
            best->price) {
      Price first = search(shape, from, waypoint, plan);
      return first + search(shape, waypoint, to, plan);
    }
  }

  if (plan)
    PlanBuilder(*this, shape, from, to, bestTactic, plan).run();
  return best->price;
}
