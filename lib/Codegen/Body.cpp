// From the scalar body of an op to terms.

#include "lib/Codegen/Body.h"

#include "dialect/mesh/MeshOps.h"
#include "lib/Codegen/Arithmetic.h"
#include "lib/Codegen/Elements.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

/// Whether `op` has one value for the whole body.
static bool isInvariant(Operation *op) {
  return isa<arith::ConstantOp, ClusterShapeOp, ProcessLinearIndexOp,
             ProcessMultiIndexOp>(op);
}

bool BodyTranslator::accepts(Block &body) {
  return llvm::all_of(body.without_terminator(), [](Operation &op) {
    if (llvm::any_of(op.getResultTypes(), llvm::IsaPred<TensorType>))
      return false;
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return branch.elseBlock() && accepts(*branch.thenBlock()) &&
             accepts(*branch.elseBlock());
    return isArithmetic(&op) || isInvariant(&op) ||
           isa<linalg::IndexOp, tensor::ExtractOp, WrapIndexOp, PCastOp>(op);
  });
}

unsigned BodyTranslator::getTerm(Value value) {
  auto found = terms.find(value);
  return found != terms.end()
             ? found->second
             : formula.addScalar(l.getScalar(value), value.getType());
}

SmallVector<unsigned> BodyTranslator::getTerms(ValueRange values) {
  return llvm::map_to_vector(values,
                             [&](Value value) { return getTerm(value); });
}

unsigned BodyTranslator::addBool(bool value) {
  return formula.addScalar(l.e.constant(l.e.getBoolAttr(value)),
                           l.e.getI1Type());
}

unsigned BodyTranslator::addPosition(unsigned dim) {
  Term term(Term::Position, l.e.getIndexType());
  term.strides.resize(formula.sizes.size());
  term.strides[dim] = 1;
  return formula.add(std::move(term));
}

/// Keeps sums of positions linear, so that indexing by them needs no gather.
std::optional<unsigned> BodyTranslator::addLinear(Operation *op) {
  if (!isa<arith::AddIOp, arith::SubIOp>(op) ||
      !op->getResult(0).getType().isIndex())
    return std::nullopt;
  Term sum(Term::Position, l.e.getIndexType());
  sum.strides.resize(formula.sizes.size());
  Index sign = 1;
  for (unsigned operand : getTerms(op->getOperands())) {
    const Term &term = formula.terms[operand];
    if (term.kind != Term::Position && term.kind != Term::Scalar)
      return std::nullopt;
    sum.offset =
        sum.offset + sign * (term.value ? Index(l.e, term.value) : term.offset);
    for (auto [total, stride] : llvm::zip(sum.strides, term.strides))
      total = total + sign * stride;
    sign = isa<arith::SubIOp>(op) ? -1 : 1;
  }
  return formula.add(std::move(sum));
}

unsigned BodyTranslator::addExtract(Operation *op) {
  auto extract = cast<tensor::ExtractOp>(op);
  Formula table = l.getStored(extract.getTensor());
  if (!table.isInMemory())
    table = l.getDense(extract.getTensor());
  View view = table.getView(l.e);
  Term term(Term::Extract, view.element, getTerms(extract.getIndices()));
  term.value = view.data;
  term.table.assign(view.axes.begin(), view.axes.end());
  term.buffer = table.getBuffer();
  return formula.add(std::move(term));
}

void BodyTranslator::translateBranches(Operation *op) {
  auto branch = cast<scf::IfOp>(op);
  unsigned condition = getTerm(branch.getCondition());
  auto select = [&](Type element, unsigned ifTrue, unsigned ifFalse) {
    return formula.add({Term::Select, element, {condition, ifTrue, ifFalse}});
  };
  unsigned outer = executes ? *executes : addBool(true), never = addBool(false);
  llvm::SaveAndRestore restore(executes);
  executes = select(l.e.getI1Type(), outer, never);
  translate(*branch.thenBlock());
  executes = select(l.e.getI1Type(), never, outer);
  translate(*branch.elseBlock());
  for (auto [result, ifTrue, ifFalse] : llvm::zip_equal(
           op->getResults(), getTerms(branch.thenYield().getOperands()),
           getTerms(branch.elseYield().getOperands())))
    bind(result, select(result.getType(), ifTrue, ifFalse));
}

/// Adds a term for each result of the arithmetic `op`.
static SmallVector<unsigned> addArithmetic(Formula &formula, Operation *op,
                                           ArrayRef<unsigned> operands) {
  SmallVector<unsigned> results;
  for (OpResult result : op->getResults()) {
    Term term(Term::Arithmetic, getElementTypeOrSelf(result), operands);
    term.op = op;
    term.number = result.getResultNumber();
    results.push_back(formula.add(std::move(term)));
  }
  return results;
}

void BodyTranslator::translate(Operation *op) {
  if (isa<arith::ConstantOp>(op))
    return lowerConstant(l, op);
  if (isInvariant(op))
    return lowerQuery(l, op);
  if (isa<scf::IfOp>(op))
    return translateBranches(op);
  Value result = op->getResult(0);
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return bind(result, addPosition(index.getDim()));
  if (isa<tensor::ExtractOp>(op))
    return bind(result, addExtract(op));
  if (std::optional<unsigned> linear = addLinear(op))
    return bind(result, *linear);

  SmallVector<unsigned> operands = getTerms(op->getOperands());
  if (isa<PCastOp>(op))
    return bind(result, operands[0]);
  if (isa<WrapIndexOp>(op)) {
    operands.push_back(executes ? *executes : addBool(true));
    Term term(Term::Wrap, result.getType(), operands);
    term.op = op;
    return bind(result, formula.add(std::move(term)));
  }
  for (auto [each, term] :
       llvm::zip_equal(op->getResults(), addArithmetic(formula, op, operands)))
    bind(each, term);
}

void BodyTranslator::translate(Block &body, ArrayRef<Operation *> skipped) {
  for (Operation &op : body.without_terminator())
    if (!llvm::is_contained(skipped, &op))
      translate(&op);
}

static void lowerScalar(Lowering &l, Operation *op) {
  Values operands = llvm::map_to_vector(
      op->getOperands(), [&](Value value) { return l.getScalar(value); });
  Values results =
      isa<WrapIndexOp>(op)
          ? Values{emitWrapIndex(l.e, operands[0], operands[1], nullptr)}
          : emitArithmetic(l.e, op, operands);
  l.define(op->getResults(), LoweredValues(results.begin(), results.end()));
}

void codegen::lowerElementwise(Lowering &l, Operation *op) {
  if (!isa<TensorType>(op->getResult(0).getType()))
    return lowerScalar(l, op);
  // Only the condition of a select can be a scalar.
  Formula formula = {l.getTensor(op->getOperands().back()).sizes, {}};
  SmallVector<unsigned> operands;
  for (Value operand : op->getOperands()) {
    if (!isa<TensorType>(operand.getType())) {
      operands.push_back(
          formula.addScalar(l.getScalar(operand), operand.getType()));
      continue;
    }
    const Formula &input = l.getTensor(operand);
    for (auto [size, expected] : llvm::zip_equal(input.sizes, formula.sizes))
      l.e.checkSize(size, expected);
    operands.push_back(formula.add(input));
  }
  for (auto [result, term] :
       llvm::zip_equal(op->getResults(), addArithmetic(formula, op, operands)))
    l.define(result, formula.extract(term));
}
