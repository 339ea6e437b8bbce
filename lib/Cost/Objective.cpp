#include "lib/Cost/Objective.h"

#include <algorithm>

using namespace mlir::mesh;

// Among plans that cost the same, these decide, in this order.

/// Fewer collectives wait less.
static constexpr double kPerCollective = 0.2;
/// A collective at a constraint is where the user expects it.
static constexpr double kPerRequestedCollective = kPerCollective / 2;
/// Reducing early keeps infinities from cancelling.
static constexpr double kPerPendingOp = 1e-3;
/// Work that is shared is done sooner.
static constexpr double kPerUnsharedOp = 1e-4;
/// A slice moves nothing, but is an op to read and to run.
static constexpr double kPerSlice = 1e-6;

/// Of two ways to gather the layers of a loop, the one that holds a layer at a
/// time wins, unless it moves a ten-thousandth of the difference more.
static constexpr double kPerByteHeld = 1e-4;

/// An element is at most 8 bytes and serves at least 2 FLOPs, so at this price
/// moving all the operands is cheaper than repeating the work.
static constexpr double kPerRepeatedFlop = 64;

/// The user split an argument so that it fits. Gathering it again where it is
/// needed moves a few times its size, which must be cheaper than holding it.
static constexpr double kPerExcessByte = 64;

/// Reducing each slice moves what reducing the stack would, and never holds the
/// stack whole. That is worth a collective on each trip.
static constexpr double kPerPendingStack = 2 * kPerCollective;

/// Finite, so that a program that needs a forbidden move still gets the plan
/// with the least of them, and an error at each.
static constexpr double kForbiddenFactor = 1e6;

static constexpr double kPerSecond = 1e9;

double Objective::toBaseUnit(double price) const {
  return time ? price / kPerSecond : price;
}

double Objective::price(Expense moved, bool isRequested) const {
  double price = time ? kPerSecond * moved.seconds : moved.bytes;
  return isRequested || implicitCollectives ? price : price * kForbiddenFactor;
}

double Objective::priceOp(const OpLoad &load) const {
  double share = 1 / static_cast<double>(load.devices);
  double total = price(load.moved, /*isRequested=*/false) +
                 kPerUnsharedOp * share +
                 (load.keepsPending ? kPerPendingOp : 0) +
                 (load.stacksPending ? kPerPendingStack : 0);
  if (time)
    return total + kPerSecond * time->getSeconds(load.kernel);
  // These stand in for the time and the memory that bytes know nothing of.
  double fairShare = 1 / static_cast<double>(load.availableDevices);
  return total +
         kPerRepeatedFlop * load.flops * std::max(share - fairShare, 0.0) +
         kPerExcessByte * std::max(load.excessBytes, 0.0);
}

double Objective::priceMove(Expense moved, bool isRequested) const {
  if (moved.bytes == 0)
    return kPerSlice;
  return price(moved, isRequested) +
         (isRequested ? kPerRequestedCollective : kPerCollective);
}

double Objective::pricePadding(double bytes) const {
  // The slice is read, and written into a cleared block.
  constexpr double kPasses = 3;
  return time ? kPerSecond * time->getSeconds(Kernel{0, 0, kPasses * bytes, {}})
              : 0;
}

double Objective::priceCopy(double bytes) const {
  // With hardware there is a limit on memory, so this only breaks ties.
  return kPerByteHeld * bytes * (time ? kPerByteHeld : 1);
}
