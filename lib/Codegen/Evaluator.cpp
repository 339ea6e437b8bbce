// The value of a formula at a position.

#include "lib/Codegen/Evaluator.h"

#include "lib/Codegen/Arithmetic.h"
#include "lib/Codegen/Elements.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

void codegen::forEachPosition(Emitter &e, ArrayRef<Index> sizes,
                              ArrayRef<unsigned> dims, Run &run,
                              function_ref<void()> body) {
  if (dims.empty())
    return body();
  e.loop(0, sizes[dims[0]], 1, [&](Index i) {
    run.position[dims[0]] = i;
    forEachPosition(e, sizes, dims.drop_front(), run, body);
  });
}

Value Evaluator::evaluate(unsigned root) {
  SmallVector<bool> isNeeded(root + 1);
  isNeeded[root] = true;
  for (unsigned i = root + 1; i--;)
    if (isNeeded[i])
      for (unsigned operand : formula.terms[i].operands)
        isNeeded[operand] = true;
  for (unsigned i = 0; i <= root; ++i)
    if (isNeeded[i] && !values[i])
      values[i] = emit(formula.terms[i]);
  return e.broadcast(values[root], run.lanes);
}

void Evaluator::store(const Term &output, Value value) {
  Value address =
      advance(e, output.value, output.element, output.getOffset(run.position));
  codegen::store(e, value, address, output.element,
                 getLanes(value) > 1 ? run.mask : nullptr);
}

Values Evaluator::getOperands(const Term &term) {
  int64_t lanes = 1;
  for (unsigned operand : term.operands)
    lanes = std::max(lanes, getLanes(values[operand]));
  Values operands;
  for (unsigned operand : term.operands)
    operands.push_back(e.broadcast(values[operand], lanes));
  return operands;
}

Value Evaluator::emitPosition(const Term &term) {
  Index first = term.getOffset(run.position), stride = getLaneStride(term);
  return stride.is(0) ? e.get(first) : e.iota(first, run.lanes, stride);
}

Value Evaluator::emitExtract(const Term &term) {
  Value inBounds;
  // As long as every index is linear in the lane, no gather is needed.
  Index first = 0, laneStride = 0;
  Value scattered;
  for (auto [operand, axis] : llvm::zip_equal(term.operands, term.table)) {
    const Term &source = formula.terms[operand];
    Value index = values[operand];
    int64_t lanes = getLanes(index);
    inBounds = e.both(
        inBounds, arith::CmpIOp::create(e, Predicate::ult, index,
                                        e.broadcast(e.get(axis.size), lanes)));
    if (lanes == 1) {
      first = first + Index(e, index) * axis.stride;
    } else if (source.kind == Term::Position) {
      first = first + source.getOffset(run.position) * axis.stride;
      laneStride = laneStride + getLaneStride(source) * axis.stride;
    } else {
      Value offsets = arith::MulIOp::create(
          e, index, e.broadcast(e.get(axis.stride), lanes));
      scattered =
          scattered ? arith::AddIOp::create(e, scattered, offsets) : offsets;
    }
  }
  Value data = advance(e, term.value, term.element, first);
  if (!inBounds || getLanes(inBounds) == 1)
    return load(e, data, term.element, 1, inBounds);
  Value mask = e.both(inBounds, run.mask);
  if (!scattered)
    return load(e, data, term.element, run.lanes, mask, laneStride);
  scattered =
      arith::AddIOp::create(e, scattered, e.iota(0, run.lanes, laneStride));
  return gather(e, data, term.element, scattered, mask);
}

Value Evaluator::emit(const Term &term) {
  switch (term.kind) {
  case Term::Load: {
    Value data =
        advance(e, term.value, term.element, term.getOffset(run.position));
    Index stride = getLaneStride(term);
    return stride.is(0)
               ? load(e, data, term.element)
               : load(e, data, term.element, run.lanes, run.mask, stride);
  }
  case Term::Position:
    return emitPosition(term);
  case Term::Scalar:
    return term.literal ? e.constant(term.literal) : term.value;
  case Term::Carried:
    return carried[term.number];
  case Term::Arithmetic:
    return emitArithmetic(e, term.op, getOperands(term))[term.number];
  case Term::Convert:
    return convert(e, values[term.operands[0]],
                   formula.terms[term.operands[0]].element, term.element,
                   term.number);
  case Term::Select: {
    Values operands = getOperands(term);
    return e.select(operands[0], operands[1], operands[2]);
  }
  case Term::Extract:
    return emitExtract(term);
  case Term::Wrap: {
    Location outer = e.getLoc();
    e.setLoc(term.op->getLoc());
    Values operands = getOperands(term);
    Value mask = operands[2];
    Value wrapped =
        emitWrapIndex(e, operands[0], operands[1],
                      getLanes(mask) > 1 ? e.both(mask, run.mask) : mask);
    e.setLoc(outer);
    return wrapped;
  }
  case Term::Store:
    break;
  }
  llvm_unreachable("a store has no value");
}
