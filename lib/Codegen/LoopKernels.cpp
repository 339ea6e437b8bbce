// Vectorized loops over formulas.

#include "lib/Codegen/LoopKernels.h"

#include "lib/Codegen/Arithmetic.h"
#include "lib/Codegen/Elements.h"
#include "lib/Codegen/Evaluator.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

/// The lanes of `registers` vector registers, but no more than `size` needs.
static int64_t chooseLanes(Emitter &e, const Formula &formula, Index size,
                           int64_t registers = 1) {
  int64_t width = 4;
  for (const Term &term : formula.terms)
    if (term.kind == Term::Store || term.element.isF64())
      width = std::max(width, getByteSize(term.element));
  int64_t lanes = registers * e.target.vectorBytes / width;
  return llvm::PowerOf2Ceil(
      std::clamp<int64_t>(size.getStaticOr(lanes), 1, lanes));
}

//===----------------------------------------------------------------------===//
// Maps
//===----------------------------------------------------------------------===//

/// The outer dimension along which some load is contiguous, if it is not so
/// along the innermost.
static std::optional<unsigned> findTransposedDim(const Formula &nest) {
  for (const Term &term : nest.terms) {
    if (term.kind != Term::Load ||
        std::abs(term.strides.back().getStaticOr(2)) <= 1)
      continue;
    for (auto [dim, stride] : llvm::enumerate(term.strides))
      if (stride.is(1))
        return dim;
  }
  return std::nullopt;
}

static void emitMapLoops(Emitter &e, const Formula &nest) {
  const Term &output = nest.terms.back();
  unsigned inner = nest.sizes.size() - 1;
  Run run = {Sizes(inner + 1), inner, 1, nullptr};
  if (output.strides[inner].is(1))
    run.lanes = chooseLanes(e, nest, nest.sizes[inner]);

  // A transpose goes down a strip one vector wide, so that it uses up the
  // cache lines that it has touched.
  SmallVector<unsigned> outside = llvm::to_vector(llvm::seq(inner)), inside;
  if (std::optional<unsigned> dim = findTransposedDim(nest)) {
    inside.push_back(*dim);
    llvm::erase(outside, *dim);
  }
  forEachPosition(e, nest.sizes, outside, run, [&] {
    e.vectorLoop(nest.sizes[inner], run.lanes, [&](Index i, Value mask) {
      run.position[inner] = i;
      run.mask = mask;
      forEachPosition(e, nest.sizes, inside, run, [&] {
        Evaluator evaluator(e, nest, run);
        evaluator.store(output, evaluator.evaluate(output.operands[0]));
      });
    });
  });
}

void codegen::emitMap(Emitter &e, Formula formula, const View &output) {
  formula.sizes = output.getSizes();
  if (formula.isEmpty())
    return;
  formula.addStore(output, formula.terms.size() - 1);
  formula.coalesce();
  Signature signature;
  formula.addToSignature(e, signature);
  e.callKernel("map", signature, [&] { emitMapLoops(e, formula); });
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

bool codegen::isCombiner(Operation *op) {
  using namespace arith;
  return isa<AddFOp, MulFOp, MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp,
             AddIOp, MulIOp, MaxSIOp, MinSIOp, MaxUIOp, MinUIOp, AndIOp, OrIOp,
             XOrIOp>(op) &&
         !op->getResult(0).getType().isIndex();
}

namespace {

class Reduction {
public:
  Reduction(Emitter &e, const Formula &nest);
  void emit();

private:
  void chooseVectorDim();
  void emitOutputs();
  /// Steps through `dims` in order.
  Values carry(ArrayRef<unsigned> dims, ValueRange state);
  /// Combines the elements along `dims`, lane by lane.
  Values combineAlong(ArrayRef<unsigned> dims);
  Values combineRange(ArrayRef<unsigned> dims, Index start, Index count);
  Values combine(ValueRange lhs, ValueRange rhs);
  Value combineLanes(Operation *combiner, Value vector);
  Values getIdentities();
  Values evaluate(unsigned operand, const Run &where, ValueRange carried = {});

  /// Rounding errors grow with the length of a chain of additions, so longer
  /// ones are split.
  static constexpr int64_t kChain = 512;

  Emitter &e;
  const Formula &nest;
  ArrayRef<Term> outputs;
  SmallVector<unsigned> parallel, reduced;
  Run run;
  /// Whether the lanes run along a reduced dimension.
  bool isHorizontal = false;
};

} // namespace

Reduction::Reduction(Emitter &e, const Formula &nest)
    : e(e), nest(nest),
      outputs(ArrayRef(nest.terms).drop_until([](const Term &term) {
        return term.kind == Term::Store;
      })) {
  for (auto [dim, stride] : llvm::enumerate(outputs[0].strides))
    (stride.is(0) ? reduced : parallel).push_back(dim);
  run.position.resize(nest.sizes.size());
  chooseVectorDim();
}

void Reduction::chooseVectorDim() {
  // Fewest strided loads first, then most lanes in use.
  auto getScore = [&](unsigned dim) {
    int64_t numStrided = llvm::count_if(nest.terms, [&](const Term &term) {
      return term.kind == Term::Load && !term.strides[dim].is(0) &&
             !term.strides[dim].is(1);
    });
    int64_t size = nest.sizes[dim].getStaticOr(64);
    return std::pair(-numStrided, std::min<int64_t>(size, 64));
  };
  SmallVector<unsigned> candidates;
  for (unsigned dim : parallel)
    if (llvm::all_of(outputs,
                     [&](auto &out) { return out.strides[dim].is(1); }))
      candidates.push_back(dim);
  if (outputs[0].op)
    llvm::append_range(candidates, llvm::reverse(reduced));
  if (candidates.empty())
    return;
  run.dim = *llvm::max_element(candidates, [&](unsigned a, unsigned b) {
    return getScore(a) < getScore(b);
  });

  // Several registers hide the latency of the combiner.
  bool isLight = getScore(run.dim).first == 0 && nest.terms.size() < 12;
  run.lanes = chooseLanes(e, nest, nest.sizes[run.dim], isLight ? 4 : 1);
  if (run.lanes == 1)
    return;
  isHorizontal = llvm::is_contained(reduced, run.dim);
  llvm::erase(isHorizontal ? reduced : parallel, run.dim);
  if (isHorizontal)
    reduced.push_back(run.dim);
}

Values Reduction::evaluate(unsigned operand, const Run &where,
                           ValueRange carried) {
  Evaluator evaluator(e, nest, where, carried);
  Values values;
  for (const Term &output : outputs)
    values.push_back(evaluator.evaluate(output.operands[operand]));
  return values;
}

Values Reduction::carry(ArrayRef<unsigned> dims, ValueRange state) {
  if (dims.empty())
    return evaluate(0, run, state);
  return e.loop(0, nest.sizes[dims[0]], 1, state, [&](Index i, ValueRange now) {
    run.position[dims[0]] = i;
    return carry(dims.drop_front(), now);
  });
}

Values Reduction::getIdentities() {
  Values identities;
  for (const Term &output : outputs)
    identities.push_back(e.broadcast(
        getConstant(e, *arith::getNeutralElement(output.op)), run.lanes));
  return identities;
}

Values Reduction::combine(ValueRange lhs, ValueRange rhs) {
  Values results;
  for (auto [output, a, b] : llvm::zip_equal(outputs, lhs, rhs))
    results.push_back(emitUnrounded(e, output.op, {a, b})[0]);
  return results;
}

Values Reduction::combineRange(ArrayRef<unsigned> dims, Index start,
                               Index count) {
  int64_t step = isHorizontal && dims.size() == 1 ? run.lanes : 1;
  auto body = [&](Index i, Value mask, ValueRange state) {
    run.position[dims[0]] = start + i;
    if (step > 1)
      run.mask = mask;
    Values next = combine(state, combineAlong(dims.drop_front()));
    if (mask)
      for (auto [value, old] : llvm::zip_equal(next, state))
        value = e.select(mask, value, old);
    return next;
  };
  return e.vectorLoop(count, step, getIdentities(), body);
}

Values Reduction::combineAlong(ArrayRef<unsigned> dims) {
  if (dims.empty())
    return evaluate(0, run);
  Index size = nest.sizes[dims[0]];
  int64_t chunk = kChain * (isHorizontal && dims.size() == 1 ? run.lanes : 1);
  return e.loop(0, size, chunk, getIdentities(), [&](Index i, ValueRange sum) {
    Values part = combineRange(dims, i, min(size - i, chunk));
    return size.getStaticOr(INT64_MAX) <= chunk ? part : combine(sum, part);
  });
}

Value Reduction::combineLanes(Operation *combiner, Value vector) {
  for (int64_t half = getLanes(vector) / 2; half > 1; half /= 2) {
    auto take = [&](int64_t start) -> Value {
      return vector::ShuffleOp::create(
          e, vector, vector, llvm::to_vector(llvm::seq(start, start + half)));
    };
    vector = emitUnrounded(e, combiner, {take(0), take(half)})[0];
  }
  return emitUnrounded(e, combiner,
                       {vector::ExtractOp::create(e, vector, 0),
                        vector::ExtractOp::create(e, vector, 1)})[0];
}

void Reduction::emitOutputs() {
  Run where = isHorizontal ? Run{run.position, 0, 1, nullptr} : run;
  for (unsigned dim : reduced)
    where.position[dim] = 0;
  Values results = evaluate(1, where);
  if (outputs[0].op) {
    Values totals = combineAlong(reduced);
    if (isHorizontal)
      for (auto [total, output] : llvm::zip_equal(totals, outputs))
        total = combineLanes(output.op, total);
    results = combine(results, totals);
    for (auto [result, output] : llvm::zip_equal(results, outputs))
      result = roundTo(e, result, output.element);
  } else {
    results = carry(reduced, results);
  }
  for (auto [result, output] : llvm::zip_equal(results, outputs))
    Evaluator(e, nest, where).store(output, result);
}

void Reduction::emit() {
  forEachPosition(e, nest.sizes, parallel, run, [&] {
    if (isHorizontal || run.lanes == 1)
      return emitOutputs();
    e.vectorLoop(nest.sizes[run.dim], run.lanes, [&](Index i, Value mask) {
      run.position[run.dim] = i;
      run.mask = mask;
      emitOutputs();
    });
  });
}

void codegen::emitReduction(Emitter &e, Formula nest) {
  nest.coalesce();
  Signature signature;
  nest.addToSignature(e, signature);
  e.callKernel("reduce", signature, [&] { Reduction(e, nest).emit(); });
}
