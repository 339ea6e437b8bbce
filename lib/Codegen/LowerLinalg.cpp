// Structured ops.
//
// An op with linear indexing and a straight body becomes a formula, or a
// reduction over one. Any other runs as scalar loops.

#include "lib/Codegen/Body.h"
#include "lib/Codegen/Elements.h"
#include "lib/Codegen/Evaluator.h"
#include "lib/Codegen/LoopKernels.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

/// Adds `factor * expr` to `subscript`, or fails if that is not linear.
static bool addLinear(AffineExpr expr, int64_t factor, Subscript &subscript) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    subscript.steps.emplace_back(dim.getPosition(), factor);
    return true;
  }
  if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    subscript.offset = subscript.offset + Index(factor) * constant.getValue();
    return true;
  }
  auto binary = cast<AffineBinaryOpExpr>(expr);
  if (expr.getKind() == AffineExprKind::Add)
    return addLinear(binary.getLHS(), factor, subscript) &&
           addLinear(binary.getRHS(), factor, subscript);
  auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return expr.getKind() == AffineExprKind::Mul && constant &&
         addLinear(binary.getLHS(), factor * constant.getValue(), subscript);
}

static std::optional<SmallVector<Subscript>> getSubscripts(AffineMap map) {
  SmallVector<Subscript> subscripts;
  for (AffineExpr expr : map.getResults())
    if (!addLinear(expr, 1, subscripts.emplace_back()))
      return std::nullopt;
  return subscripts;
}

static Index evaluate(Emitter &e, AffineExpr expr, ArrayRef<Index> position) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return position[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Index lhs = evaluate(e, binary.getLHS(), position);
  Index rhs = evaluate(e, binary.getRHS(), position);
  if (expr.getKind() == AffineExprKind::Add)
    return lhs + rhs;
  if (expr.getKind() == AffineExprKind::Mul)
    return lhs * rhs;
  e.check(e.compare(Predicate::sgt, rhs, 0), "divisor {} is not positive", rhs);
  rhs = max(rhs, 1);
  if (expr.getKind() == AffineExprKind::CeilDiv)
    lhs = lhs + rhs - 1;
  Index floor = e.select(e.compare(Predicate::slt, lhs, 0),
                         Index(-1) - (Index(-1) - lhs) / rhs, lhs / rhs);
  return expr.getKind() == AffineExprKind::Mod ? lhs - floor * rhs : floor;
}

/// Runs `body`, which may lower blocks, at each position in row-major order.
static void forEachElement(Lowering &l, Region &region, ArrayRef<Index> sizes,
                           function_ref<void(ArrayRef<Index>)> body) {
  visitUsedValuesDefinedAbove(region, region, [&](OpOperand *use) {
    if (isa<TensorType>(use->get().getType()))
      l.getStored(use->get());
  });
  l.storage.flush();
  Run run = {Sizes(sizes.size()), 0, 1, nullptr};
  forEachPosition(l.e, sizes,
                  llvm::to_vector(llvm::seq<unsigned>(sizes.size())), run, [&] {
                    l.storage.memory.enterRegion();
                    body(run.position);
                    l.storage.flush();
                    l.storage.memory.collect();
                    l.storage.memory.leaveRegion();
                  });
}

namespace {

class StructuredOp {
public:
  StructuredOp(Lowering &l, linalg::LinalgOp op)
      : l(l), e(l.e), op(op), body(*op.getBlock()),
        maps(op.getIndexingMapsArray()), numInputs(op.getNumDpsInputs()) {}

  void lower();

private:
  void findLoopSizes();
  void checkBounds(AffineMap map, ArrayRef<Index> bounds);
  bool isVectorizable();
  /// Operand `i` as a function of the loops.
  Formula getOperand(unsigned i);
  void lowerMap();
  void lowerReduction();
  SmallVector<Operation *> findCombiners();
  void lowerToLoops();

  Lowering &l;
  Emitter &e;
  linalg::LinalgOp op;
  Block &body;
  SmallVector<AffineMap> maps;
  unsigned numInputs;
  Sizes sizes;
};

} // namespace

void StructuredOp::findLoopSizes() {
  SmallVector<std::optional<Index>> known(op.getNumLoops());
  for (auto [operand, map] : llvm::zip_equal(op->getOperands(), maps)) {
    for (auto [i, expr] : llvm::enumerate(map.getResults())) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      if (!dim)
        continue;
      Index size = l.getTensor(operand).sizes[i];
      std::optional<Index> &loop = known[dim.getPosition()];
      if (loop)
        e.checkSize(size, *loop);
      if (!loop || size.isStatic())
        loop = size;
    }
  }
  for (std::optional<Index> size : known)
    sizes.push_back(*size);
}

void StructuredOp::checkBounds(AffineMap map, ArrayRef<Index> bounds) {
  for (auto [expr, bound] : llvm::zip_equal(map.getResults(), bounds)) {
    Subscript subscript;
    if (isa<AffineDimExpr>(expr) || !addLinear(expr, 1, subscript))
      continue;
    Index low = subscript.offset, high = low;
    for (auto [dim, step] : subscript.steps) {
      Index &end = step.getStatic() < 0 ? low : high;
      end = end + step * (sizes[dim] - 1);
    }
    e.check(e.either(e.compare(Predicate::eq, product(sizes), 0),
                     e.both(e.compare(Predicate::sge, low, 0),
                            e.compare(Predicate::slt, high, bound))),
            "the op reads outside a dimension of size {}", bound);
  }
}

bool StructuredOp::isVectorizable() {
  ArrayRef<AffineMap> outputs = ArrayRef(maps).drop_front(numInputs);
  auto isPermutation = [](AffineMap map) { return map.isPermutation(); };
  return BodyTranslator::accepts(body) && llvm::all_of(maps, getSubscripts) &&
         !outputs.empty() &&
         (llvm::all_of(outputs, isPermutation) ||
          (llvm::all_equal(outputs) && outputs[0].isProjectedPermutation()));
}

Formula StructuredOp::getOperand(unsigned i) {
  Value operand = op->getOperand(i);
  if (!isa<TensorType>(operand.getType()))
    return Formula::splat(l.getScalar(operand), operand.getType(), sizes);
  // Fusing through a broadcast or a window would repeat the work.
  bool isRepeated = false;
  for (auto [dim, size] : llvm::enumerate(sizes))
    isRepeated |= !size.is(1) && !llvm::is_contained(maps[i].getResults(),
                                                     e.getAffineDimExpr(dim));
  return (isRepeated && i < numInputs ? l.getStored(operand)
                                      : l.getTensor(operand))
      .reindex(sizes, *getSubscripts(maps[i]));
}

void StructuredOp::lowerMap() {
  Formula nest = {sizes, {}};
  BodyTranslator translator(l, nest);
  for (auto [i, argument] : llvm::enumerate(body.getArguments()))
    if (!argument.use_empty())
      translator.bind(argument, nest.add(getOperand(i)));
  translator.translate(body);
  for (auto [i, yielded] :
       llvm::enumerate(body.getTerminator()->getOperands())) {
    SmallVector<int64_t> order;
    for (unsigned dim : llvm::seq<unsigned>(sizes.size()))
      order.push_back(maps[numInputs + i].getDimPosition(dim));
    l.define(op->getResult(i),
             nest.extract(translator.getTerm(yielded)).transpose(order));
  }
}

/// The op that alone updates each accumulator, if all of them have one.
SmallVector<Operation *> StructuredOp::findCombiners() {
  SmallVector<Operation *> combiners;
  for (auto [i, yielded] :
       llvm::enumerate(body.getTerminator()->getOperands())) {
    Value accumulator = body.getArgument(numInputs + i);
    Operation *combiner = yielded.getDefiningOp();
    if (!accumulator.hasOneUse() || *accumulator.user_begin() != combiner ||
        !isCombiner(combiner) || !yielded.hasOneUse() ||
        llvm::is_contained(combiners, combiner))
      return {};
    combiners.push_back(combiner);
  }
  return combiners;
}

void StructuredOp::lowerReduction() {
  Formula nest = {sizes, {}};
  BodyTranslator translator(l, nest);
  SmallVector<Operation *> combiners = findCombiners();
  SmallVector<unsigned> inits, steps;
  for (auto [i, argument] : llvm::enumerate(body.getArguments())) {
    if (i >= numInputs) {
      inits.push_back(nest.add(getOperand(i)));
      Term carried(Term::Carried, argument.getType());
      carried.number = i - numInputs;
      translator.bind(argument, nest.add(std::move(carried)));
    } else if (!argument.use_empty()) {
      translator.bind(argument, nest.add(getOperand(i)));
    }
  }
  translator.translate(body, combiners);
  for (auto [i, step] : llvm::enumerate(body.getTerminator()->getOperands()))
    steps.push_back(translator.getTerm(
        combiners.empty()
            ? step
            : combiners[i]->getOperand(combiners[i]->getOperand(0) ==
                                       body.getArgument(numInputs + i))));

  l.storage.flush();
  LoweredValues results;
  for (auto [i, init] : llvm::enumerate(op.getDpsInits())) {
    const Formula &like = l.getTensor(init);
    Formula result = l.storage.allocate(like.getElement(), like.sizes);
    nest.addStore(result.reindex(sizes, *getSubscripts(maps.back())).getView(e),
                  {steps[i], inits[i]});
    nest.terms.back().op = combiners.empty() ? nullptr : combiners[i];
    results.emplace_back(std::move(result));
  }
  if (!std::get<Formula>(results[0]).isEmpty())
    emitReduction(e, std::move(nest));
  l.define(op->getResults(), std::move(results));
}

void StructuredOp::lowerToLoops() {
  LoweredValues operands = l.getAll(op->getOperands());
  l.release(op);
  for (Lowered &output : llvm::drop_begin(operands, numInputs))
    output = l.storage.makeOwned(std::move(std::get<Formula>(output)));

  forEachElement(l, *body.getParent(), sizes, [&](ArrayRef<Index> position) {
    LoweredValues values;
    SmallVector<Run> places(maps.size());
    for (auto [operand, map, place] : llvm::zip_equal(operands, maps, places)) {
      auto *tensor = std::get_if<Formula>(&operand);
      if (!tensor) {
        values.push_back(operand);
        continue;
      }
      for (auto [expr, size] : llvm::zip(map.getResults(), tensor->sizes)) {
        Index index = place.position.emplace_back(evaluate(e, expr, position));
        if (!isa<AffineDimExpr>(expr))
          e.check(e.compare(Predicate::ult, index, size),
                  "index {} is out of bounds", index);
      }
      values.emplace_back(
          Evaluator(e, *tensor, place).evaluate(tensor->terms.size() - 1));
    }
    body.walk([&](linalg::IndexOp index) {
      if (index->getParentOfType<linalg::LinalgOp>() == op)
        l.define(index, e.get(position[index.getDim()]));
    });
    values.resize(body.getNumArguments());
    values = l.lowerBlock(body, std::move(values));
    for (auto [i, value] : llvm::enumerate(values)) {
      View output = std::get<Formula>(operands[numInputs + i]).getView(e);
      store(e, std::get<Value>(value),
            output.getAddress(e, places[numInputs + i].position),
            output.element);
    }
  });
  operands.erase(operands.begin(), operands.begin() + numInputs);
  l.define(op->getResults(), std::move(operands));
}

void StructuredOp::lower() {
  findLoopSizes();
  for (auto [operand, map] : llvm::zip_equal(op->getOperands(), maps))
    if (map.getNumResults())
      checkBounds(map, l.getTensor(operand).sizes);
  if (!isVectorizable())
    lowerToLoops();
  else if (maps.back().isPermutation())
    lowerMap();
  else
    lowerReduction();
}

void codegen::lowerLinalg(Lowering &l, Operation *op) {
  StructuredOp(l, cast<linalg::LinalgOp>(op)).lower();
}

void codegen::lowerGenerate(Lowering &l, Region &region, const View &output) {
  Block &body = region.front();
  if (BodyTranslator::accepts(body)) {
    Formula nest = {output.getSizes(), {}};
    BodyTranslator translator(l, nest);
    for (auto [dim, argument] : llvm::enumerate(body.getArguments()))
      translator.bind(argument, translator.addPosition(dim));
    translator.translate(body);
    unsigned root = translator.getTerm(body.getTerminator()->getOperand(0));
    return l.storage.write(nest.extract(root), output);
  }
  forEachElement(l, region, output.getSizes(), [&](ArrayRef<Index> position) {
    LoweredValues indices;
    for (Index index : position)
      indices.emplace_back(l.e.get(index));
    Value element = std::get<Value>(l.lowerBlock(body, std::move(indices))[0]);
    store(l.e, element, output.getAddress(l.e, position), output.element);
  });
}
