// The value of a formula at a position.

#include "lib/Codegen/Kernels/Evaluator.h"

#include "lib/Codegen/Kernels/Arithmetic.h"
#include "lib/Codegen/Kernels/Registers.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

void codegen::forEachPosition(CodeBuilder &code, ArrayRef<Index> sizes,
                              ArrayRef<unsigned> dims, LaneRun &run,
                              function_ref<void()> body) {
  if (dims.empty())
    return body();
  code.loop(0, sizes[dims[0]], 1, [&](Index i) {
    run.position[dims[0]] = i;
    forEachPosition(code, sizes, dims.drop_front(), run, body);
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
  return code.broadcast(values[root], run.lanes);
}

void Evaluator::store(const Term &output, Value value) {
  Value address = advance(code, output.value, output.element,
                          output.getOffset(run.position));
  codegen::store(code, value, address, output.element,
                 getLanes(value) > 1 ? run.mask : nullptr);
}

Values Evaluator::getOperands(const Term &term) {
  int64_t lanes = 1;
  for (unsigned operand : term.operands)
    lanes = std::max(lanes, getLanes(values[operand]));
  Values operands;
  for (unsigned operand : term.operands)
    operands.push_back(code.broadcast(values[operand], lanes));
  return operands;
}

Value Evaluator::emitPosition(const Term &term) {
  Index first = term.getOffset(run.position), stride = getLaneStride(term);
  return stride.is(0) ? code.get(first) : code.iota(first, run.lanes, stride);
}

Value Evaluator::emitExtract(const Term &term) {
  Value inBounds;
  // As long as every index is linear in the lane, no gather is needed.
  Index first = 0, laneStride = 0;
  Value scattered;
  for (auto [operand, extent] : llvm::zip_equal(term.operands, term.table)) {
    const Term &source = formula.terms[operand];
    Value index = values[operand];
    int64_t lanes = getLanes(index);
    inBounds = code.both(
        inBounds,
        arith::CmpIOp::create(code, Predicate::ult, index,
                              code.broadcast(code.get(extent.size), lanes)));
    if (lanes == 1) {
      first = first + Index(code, index) * extent.stride;
    } else if (source.kind == Term::Position) {
      first = first + source.getOffset(run.position) * extent.stride;
      laneStride = laneStride + getLaneStride(source) * extent.stride;
    } else {
      Value offsets = arith::MulIOp::create(
          code, index, code.broadcast(code.get(extent.stride), lanes));
      scattered =
          scattered ? arith::AddIOp::create(code, scattered, offsets) : offsets;
    }
  }
  Value data = advance(code, term.value, term.element, term.offset + first);
  if (!inBounds || getLanes(inBounds) == 1)
    return load(code, data, term.element, 1, inBounds);
  Value mask = code.both(inBounds, run.mask);
  if (!scattered)
    return load(code, data, term.element, run.lanes, mask, laneStride);
  scattered = arith::AddIOp::create(code, scattered,
                                    code.iota(0, run.lanes, laneStride));
  return gather(code, data, term.element, scattered, mask);
}

Value Evaluator::emit(const Term &term) {
  switch (term.kind) {
  case Term::Load: {
    Value data =
        advance(code, term.value, term.element, term.getOffset(run.position));
    Index stride = getLaneStride(term);
    return stride.is(0)
               ? load(code, data, term.element)
               : load(code, data, term.element, run.lanes, run.mask, stride);
  }
  case Term::Position:
    return emitPosition(term);
  case Term::Uniform:
    return term.literal ? code.constant(term.literal) : term.value;
  case Term::Carried:
    return carried[term.number];
  case Term::Arithmetic:
    return emitArithmetic(code, term.op, getOperands(term))[term.number];
  case Term::Convert:
    return convert(code, values[term.operands[0]],
                   formula.terms[term.operands[0]].element, term.element,
                   term.number);
  case Term::Select: {
    Values operands = getOperands(term);
    return code.select(operands[0], operands[1], operands[2]);
  }
  case Term::Extract:
    return emitExtract(term);
  case Term::Wrap: {
    Location outer = code.getLoc();
    code.setLoc(term.op->getLoc());
    Values operands = getOperands(term);
    Value mask = operands[2];
    Value wrapped =
        emitWrapIndex(code, operands[0], operands[1],
                      getLanes(mask) > 1 ? code.both(mask, run.mask) : mask);
    code.setLoc(outer);
    return wrapped;
  }
  case Term::Store:
    break;
  }
  llvm_unreachable("a store has no value");
}
