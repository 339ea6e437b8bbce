// The value of a formula at a position.

#ifndef MESHIR_LIB_CODEGEN_EVALUATOR_H
#define MESHIR_LIB_CODEGEN_EVALUATOR_H

#include "lib/Codegen/Formula.h"

namespace mlir::mesh::codegen {

/// `lanes` consecutive positions along `dim`. The first is never masked off.
struct Run {
  Sizes position;
  unsigned dim = 0;
  int64_t lanes = 1;
  Value mask;
};

/// Runs `body` at each position along `dims`, which it finds in `run`.
void forEachPosition(Emitter &e, ArrayRef<Index> sizes, ArrayRef<unsigned> dims,
                     Run &run, function_ref<void()> body);

/// Emits the terms of a formula for one run, each at most once.
class Evaluator {
public:
  Evaluator(Emitter &e, const Formula &formula, const Run &run,
            ValueRange carried = {})
      : e(e), formula(formula), run(run), carried(carried),
        values(formula.terms.size()) {}

  /// A register with the lanes of the run.
  Value evaluate(unsigned root);
  void store(const Term &output, Value value);

private:
  /// Gives a scalar where all lanes are known to be equal.
  Value emit(const Term &term);
  Value emitPosition(const Term &term);
  Value emitExtract(const Term &term);
  /// The operands, with equally many lanes.
  Values getOperands(const Term &term);
  Index getLaneStride(const Term &term) const {
    return run.lanes == 1 ? 0 : term.strides[run.dim];
  }

  Emitter &e;
  const Formula &formula;
  const Run &run;
  ValueRange carried;
  Values values;
};

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_EVALUATOR_H
