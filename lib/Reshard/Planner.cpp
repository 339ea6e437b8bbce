#include "lib/Reshard/Planner.h"

#include "lib/Reshard/Schedule.h"

using namespace mlir;
using namespace mlir::mesh;

int64_t Planner::getCost(const Recut &recut) {
  auto [entry, isNew] = recutCosts.try_emplace(recut.key());
  if (isNew)
    entry->second = getRecutCost(recut);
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

  std::optional<Schedule::Outcome> best;
  Schedule::Strategy bestStrategy = Schedule::Direct;
  for (Schedule::Strategy strategy :
       {Schedule::Direct, Schedule::Borrow, Schedule::Spread}) {
    std::optional<Schedule::Outcome> outcome =
        Schedule(*this, shape, from, to, strategy).run();
    if (outcome && (!best || outcome->price < best->price)) {
      best = std::move(outcome);
      bestStrategy = strategy;
    }
    if (best && !best->mayImprove)
      break;
  }

  // On a short dimension, padding can cost more than gathering does. With the
  // dimension whole at one end, neither half has to realign it.
  if (!best->realigned.empty()) {
    Layout waypoint = getWaypoint(from, to, best->realigned);
    if (waypoint != from &&
        search(shape, from, waypoint) + search(shape, waypoint, to) <
            best->price) {
      Price first = search(shape, from, waypoint, plan);
      return first + search(shape, waypoint, to, plan);
    }
  }

  if (plan)
    Schedule(*this, shape, from, to, bestStrategy, plan).run();
  return best->price;
}
