#include "lib/Cost/Objective.h"

#include <algorithm>

using namespace mlir::mesh;

// Among plans that move equal bytes, these decide, in this order.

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
static constexpr double kPerForbiddenByte = 1e6;

double Objective::priceImplicit(double bytes) const {
  return implicitCollectives ? bytes : bytes * kPerForbiddenByte;
}

double Objective::priceOp(const OpLoad &load) const {
  double share = 1 / static_cast<double>(load.devices);
  double fairShare = 1 / static_cast<double>(load.availableDevices);
  return priceImplicit(load.bytes) +
         kPerRepeatedFlop * load.flops * std::max(share - fairShare, 0.0) +
         kPerUnsharedOp * share + (load.keepsPending ? kPerPendingOp : 0) +
         (load.stacksPending ? kPerPendingStack : 0) +
         kPerExcessByte * std::max(load.excessBytes, 0.0);
}

double Objective::priceMove(double bytes, bool isRequested) const {
  if (bytes == 0)
    return kPerSlice;
  return isRequested ? bytes + kPerRequestedCollective
                     : priceImplicit(bytes) + kPerCollective;
}

double Objective::priceCopy(double bytes) const { return kPerByteHeld * bytes; }
