#ifndef MESHIR_LIB_COST_OBJECTIVE_H
#define MESHIR_LIB_COST_OBJECTIVE_H

#include "lib/Cost/Time.h"

namespace mlir::mesh {

/// How one device runs one op.
struct OpLoad {
  /// What it moves within the op.
  Expense moved;
  /// Its own part of the work, if the hardware is known.
  Kernel kernel;
  /// Of the whole contraction, on all devices together.
  double flops = 0;
  /// How many devices share the work, and how many could without moving data.
  int64_t devices = 1, availableDevices = 1;
  /// Whether a sum stays pending through the op.
  bool keepsPending = false;
  /// Whether that sum is a stack, of which a loop writes a slice on each trip.
  bool stacksPending = false;
  /// How much more it holds of an argument than the user's split allows.
  double excessBytes = 0;
};

/// What the search minimizes. A price is in nanoseconds if the hardware is
/// known, and else in bytes per device. Fractions of either break ties.
class Objective {
public:
  /// Without `implicitCollectives`, only the moves that the user asks for are
  /// affordable. `time` must outlive this.
  explicit Objective(bool implicitCollectives,
                     const std::optional<TimeModel> &time = std::nullopt)
      : implicitCollectives(implicitCollectives),
        time(time ? &*time : nullptr) {}

  /// Null if the price is in bytes.
  const TimeModel *getTimeModel() const { return time; }

  /// Returns a price in seconds or in bytes.
  double toBaseUnit(double price) const;

  bool allowsImplicitCollectives() const { return implicitCollectives; }

  double priceOp(const OpLoad &load) const;

  /// For a change of layout, which may move no bytes.
  double priceMove(Expense moved, bool isRequested) const;

  /// For padding a slice of so many bytes, which does not divide its tensor.
  double pricePadding(double bytes) const;

  /// For the bytes of the copy that a move makes. However often the move runs,
  /// this counts once.
  double priceCopy(double bytes) const;

private:
  double price(Expense moved, bool isRequested) const;

  bool implicitCollectives;
  const TimeModel *time;
};

} // namespace mlir::mesh

#endif // MESHIR_LIB_COST_OBJECTIVE_H
