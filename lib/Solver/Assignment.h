#ifndef MESHIR_LIB_SOLVER_ASSIGNMENT_H
#define MESHIR_LIB_SOLVER_ASSIGNMENT_H

#include "lib/Solver/Model.h"
#include "lib/Solver/Timeline.h"
#include "llvm/ADT/SmallVector.h"

#include <utility>
#include <vector>

namespace mlir::mesh::solver {

/// New labels for some connected variables, and what they would change. The
/// patches of one proposal share no term, so their effects add up.
struct Patch {
  struct Piece {
    Span span;
    double bytes;
  };

  double getPricedSaving(const Tariff &tariff) const {
    double rent = surcharge;
    for (auto [span, bytes] : pieces)
      rent += bytes * tariff.getSum(span);
    return saving - rent;
  }

  /// Variables, with their new labels.
  SmallVector<std::pair<unsigned, unsigned>> changes;
  /// How much the cost falls, and how much the surcharges rise.
  double saving = 0, surcharge = 0;
  /// The change in memory. No two of these overlap.
  SmallVector<Piece> pieces;
  /// The most that it adds at any time.
  double growth = 0;
};

/// A time at which a patch would break the limit.
struct Overflow {
  unsigned time;
  /// What the patch adds then, and how much of that is too much.
  double bytes, excess;
};

/// A label for each variable, and the memory that they hold over time.
class Assignment {
public:
  Assignment(const Model &model, Labels labels)
      : model(&model), labels(std::move(labels)), proposal(this->labels),
        profile(model.getProfile(this->labels)) {}

  const Labels &getLabels() const { return labels; }
  const Profile &getProfile() const { return profile; }
  double getPeak() const { return profile.getPeak().bytes; }

  /// Splits new labels for `region` into patches. Those that save the most for
  /// a byte come first.
  std::vector<Patch> split(ArrayRef<unsigned> region,
                           ArrayRef<unsigned> newLabels, const Prices &prices);

  /// Returns the worst time of each piece that adds memory beyond `limit`.
  SmallVector<Overflow> getOverflows(const Patch &patch, double limit) const;

  void apply(const Patch &patch);

private:
  Patch takePatch(unsigned first, const Prices &prices);

  const Model *model;
  Labels labels;
  /// Equal to `labels`, save inside `split`.
  Labels proposal;
  Profile profile;
};

} // namespace mlir::mesh::solver

#endif // MESHIR_LIB_SOLVER_ASSIGNMENT_H
