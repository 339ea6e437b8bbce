// The walk over a function.

#include "lib/Codegen/Lowering.h"

#include "dialect/mesh/MeshOps.h"
#include "lib/Codegen/Arithmetic.h"
#include "lib/Codegen/Elements.h"
#include "lib/Codegen/Lifetimes.h"
#include "lib/Codegen/Transcendental.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

Index Lowering::getIndex(OpFoldResult index) const {
  if (auto value = dyn_cast<Value>(index))
    return {e, getScalar(value)};
  return cast<IntegerAttr>(cast<Attribute>(index)).getInt();
}

Sizes Lowering::getIndices(ArrayRef<OpFoldResult> indices) const {
  return llvm::map_to_vector<4>(
      indices, [&](OpFoldResult index) { return getIndex(index); });
}

Sizes Lowering::getIndices(ValueRange indices) const {
  return llvm::map_to_vector<4>(indices,
                                [&](Value index) { return getIndex(index); });
}

const Formula &Lowering::getStored(Value value) {
  // Control flow stores what it captures, so this code runs before every use.
  Formula &formula = tensors.find(value)->second.formula;
  if (formula.isComputed())
    formula = storage.makeOwned(std::move(formula));
  return formula;
}

Formula Lowering::getDense(Value value) {
  Tensor &tensor = tensors.find(value)->second;
  if (tensor.depth != storage.memory.getDepth())
    return storage.makeDense(tensor.formula);
  return tensor.formula = storage.makeDense(std::move(tensor.formula));
}

LoweredValues Lowering::getAll(ValueRange values) const {
  LoweredValues all;
  for (Value value : values)
    if (isa<TensorType>(value.getType()))
      all.emplace_back(getTensor(value));
    else
      all.emplace_back(getScalar(value));
  return all;
}

void Lowering::release(Operation *op) {
  for (auto [tensor, isCaptured] : lifetimes->getDeaths(op))
    if (!isCaptured)
      tensors.erase(tensor);
}

void Lowering::define(Value value, Lowered lowered) {
  if (auto *scalar = std::get_if<Value>(&lowered)) {
    scalars[value] = *scalar;
    return;
  }
  auto &formula = std::get<Formula>(lowered);
  if (!isFoldedIntoPacking(value.getDefiningOp())) {
    ArrayRef<int64_t> shape = cast<ShapedType>(value.getType()).getShape();
    for (auto [size, declared] : llvm::zip_equal(formula.sizes, shape))
      if (ShapedType::isStatic(declared))
        e.checkSize(std::exchange(size, declared), declared);
  }
  if (!value.use_empty())
    tensors[value] = {std::move(formula), storage.memory.getDepth()};
}

void Lowering::define(ValueRange values, LoweredValues lowered) {
  for (auto [value, each] : llvm::zip_equal(values, lowered))
    define(value, std::move(each));
}

//===----------------------------------------------------------------------===//
// Fusion
//===----------------------------------------------------------------------===//

/// Whether computing `formula` again costs no more than reading it from memory.
static bool isCheap(const Formula &formula) {
  int64_t streams = 0;
  for (const Term &term : formula.terms) {
    if (term.kind == Term::Extract || (term.op && isTranscendental(term.op)))
      return false;
    streams +=
        term.kind == Term::Load &&
        llvm::equal(term.strides, formula.sizes, [](Index stride, Index size) {
          return !stride.is(0) || size.is(1);
        });
  }
  return streams <= 1 && formula.terms.size() <= 6;
}

/// Whether writing `formula` to memory would free clearly more than it takes.
static bool hoardsMemory(const Formula &formula) {
  double own = getByteSize(formula.getElement());
  for (Index size : formula.sizes)
    own *= size.getStaticOr(1);
  double held = 0;
  for (const Term &term : formula.terms) {
    int64_t reads = formula.countReads(term.buffer);
    if (isExclusive(term.buffer, reads) && !term.buffer->numReservations)
      held += double(term.buffer->bytes.getStaticOr(0)) / reads;
  }
  return held > 1.2 * own;
}

void Lowering::settle(Value value) {
  constexpr size_t kMaxTerms = 96;
  auto found = tensors.find(value);
  if (found == tensors.end())
    return;
  Formula &formula = found->second.formula;
  // A bad index is an error even if its element is never used.
  if (formula.has(Term::Wrap) || formula.terms.size() > kMaxTerms ||
      (!lifetimes->endsInOneKernel(value) && !isCheap(formula)) ||
      (lifetimes->outlivesKernel(value) && hoardsMemory(formula)))
    formula = storage.makeOwned(std::move(formula));
}

//===----------------------------------------------------------------------===//
// The walk
//===----------------------------------------------------------------------===//

void Lowering::lower(Operation *op) {
  if (isa<linalg::IndexOp>(op))
    return; // The loops around it have defined it.
  if (isa<ShardOp, PCastOp>(op))
    return define(op->getResults(), getAll(op->getOperands()));
  if (isa<arith::ConstantOp, ub::PoisonOp>(op))
    return lowerConstant(*this, op);
  if (isa<linalg::LinalgOp>(op))
    return lowerLinalg(*this, op);
  if (isArithmetic(op) || isa<WrapIndexOp>(op))
    return lowerElementwise(*this, op);
  if (isa<MatmulOp>(op))
    return lowerMatmul(*this, op);
  if (isa<CollectiveOpInterface>(op))
    return lowerCollective(*this, op);
  if (isa<MeshDialect>(op->getDialect()))
    return lowerQuery(*this, op);
  if (isa<tensor::TensorDialect>(op->getDialect()))
    return lowerTensorOp(*this, op);
  lowerControlFlow(*this, op);
}

LoweredValues Lowering::lowerBlock(Block &block, LoweredValues arguments) {
  Lifetimes inBlock(block);
  llvm::SaveAndRestore<const Lifetimes *> outer(lifetimes, &inBlock);
  Location outerLoc = e.getLoc();
  define(block.getArguments(), std::move(arguments));
  for (Value argument : block.getArguments())
    settle(argument);

  for (Operation &op : block.without_terminator()) {
    e.setLoc(op.getLoc());
    lower(&op);
    for (Lifetimes::Death death : inBlock.getDeaths(&op))
      tensors.erase(death.tensor);
    for (Value result : op.getResults())
      settle(result);
    storage.memory.collect();
  }
  LoweredValues results = getAll(block.getTerminator()->getOperands());
  release(block.getTerminator());
  e.setLoc(outerLoc);
  return results;
}
