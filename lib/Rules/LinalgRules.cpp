// Rules for ops that are defined by indexing maps.

#include "lib/Rules/BuiltinRules.h"
#include "lib/Rules/Rules.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;

/// Adds a factor for each loop. A loop stays whole unless it only ever indexes
/// dimensions by itself, once in each tensor, and all results agree on whether
/// it is reduced.
static void addLoops(FactorRule &rule, ArrayRef<AffineMap> operandMaps,
                     ArrayRef<TensorMap *> operands, unsigned numLoops) {
  SmallVector<int64_t> sizes(numLoops, ShapedType::kDynamic);
  llvm::SmallBitVector whole(numLoops);
  for (auto [map, tensor] : llvm::zip_equal(operandMaps, operands)) {
    llvm::SmallBitVector seen(numLoops);
    for (auto [dim, expr] : llvm::enumerate(map.getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (!loop || !tensor || tensor->type.isDynamicDim(dim) ||
          seen.test(loop.getPosition())) {
        expr.walk([&](AffineExpr part) {
          if (auto used = dyn_cast<AffineDimExpr>(part))
            whole.set(used.getPosition());
        });
        continue;
      }
      seen.set(loop.getPosition());
      sizes[loop.getPosition()] = tensor->type.getDimSize(dim);
      tensor->dims[dim].factors = {loop.getPosition()};
    }
  }

  ArrayRef<AffineMap> initMaps = operandMaps.take_back(rule.results.size());
  for (unsigned loop : llvm::seq(numLoops)) {
    size_t kept = llvm::count_if(
        initMaps, [&](AffineMap map) { return map.isFunctionOfDim(loop); });
    Factor::Kind kind = kept == 0 ? Factor::Reduction : Factor::Parallel;
    if (whole.test(loop) || (kept != 0 && kept != initMaps.size()))
      kind = Factor::Whole;
    rule.addFactor(sizes[loop], kind);
  }
  for (auto [result, init] :
       llvm::zip_equal(rule.results, operands.take_back(initMaps.size()))) {
    result.dims = init->dims;
    init->role = TensorMap::Init;
  }
}

static void countFlops(FactorRule &rule) {
  rule.flops = 2;
  for (const Factor &factor : rule.factors)
    rule.flops *= std::max<int64_t>(factor.size, 1);
}

/// Returns what `combiner` computes, if that is associative and commutative.
static std::optional<Partial> getReduction(Operation *combiner) {
  // On i1, addition wraps and `true` is the least signed value.
  bool isBool = combiner->getResult(0).getType().isInteger(1);
  auto pick = [&](Partial forBool, Partial otherwise) {
    return [=](auto) { return isBool ? forBool : otherwise; };
  };
  using P = Partial;
  return TypeSwitch<Operation *, std::optional<Partial>>(combiner)
      .Case<arith::AddFOp, arith::AddIOp>(pick(P::BitwiseXor, P::Sum))
      .Case<arith::MulFOp, arith::MulIOp>(pick(P::BitwiseAnd, P::Product))
      .Case<arith::MaximumFOp, arith::MaxSIOp>(pick(P::BitwiseAnd, P::Max))
      .Case<arith::MinimumFOp, arith::MinSIOp>(pick(P::BitwiseOr, P::Min))
      .Case<arith::MaxUIOp>(pick(P::BitwiseOr, P::UMax))
      .Case<arith::MinUIOp>(pick(P::BitwiseAnd, P::UMin))
      .Case<arith::AndIOp>([](auto) { return P::BitwiseAnd; })
      .Case<arith::OrIOp>([](auto) { return P::BitwiseOr; })
      .Case<arith::XOrIOp>([](auto) { return P::BitwiseXor; })
      .Default(std::nullopt);
}

/// Returns how result `index` accumulates, if its body is one combiner that
/// alone sees the running value.
static std::optional<Partial> getReduction(linalg::LinalgOp op,
                                           unsigned index) {
  Value accumulator = op.getRegionOutputArgs()[index];
  Operation *combiner =
      op.getBlock()->getTerminator()->getOperand(index).getDefiningOp();
  if (!combiner || !combiner->hasOneUse() || !accumulator.hasOneUse() ||
      *accumulator.user_begin() != combiner)
    return std::nullopt;
  return getReduction(combiner);
}

static void classifyReductions(FactorRule &rule, linalg::LinalgOp op,
                               ArrayRef<TensorMap *> inits) {
  bool recognized = true;
  for (auto [index, init] : llvm::enumerate(inits)) {
    OpOperand *operand = op.getDpsInitOperand(index);
    std::optional<Partial> kind = getReduction(op, index);
    recognized &= kind.has_value();
    init->reduction = rule.results[index].reduction =
        kind.value_or(Partial::Sum);
    if (!op.payloadUsesValueFromOperand(operand) &&
        op.getMatchingIndexingMap(operand).isPermutation() &&
        init->type.hasStaticShape())
      init->role = TensorMap::ShapeOnly;
  }
  for (auto [factor, iterator] :
       llvm::zip_equal(rule.factors, op.getIteratorTypesArray()))
    if (factor.kind == Factor::Reduction &&
        (!recognized || iterator != utils::IteratorType::reduction))
      factor.kind = Factor::Whole;
}

/// Recognizes `i`, `size - 1 - i` and `(i + shift) % size` for a loop `i`.
static std::optional<DimMap> matchLoopIndex(linalg::LinalgOp op, Value index,
                                            int64_t size) {
  DimMap map;
  if (auto mirror = index.getDefiningOp<arith::SubIOp>();
      mirror && getConstantIntValue(mirror.getLhs()) == size - 1) {
    map.order = Order::Descending;
    index = mirror.getRhs();
  } else if (auto wrap = index.getDefiningOp<arith::RemUIOp>();
             wrap && getConstantIntValue(wrap.getRhs()) == size) {
    auto sum = wrap.getLhs().getDefiningOp<arith::AddIOp>();
    map.offset = sum ? getConstantIntValue(sum.getRhs()).value_or(0) : 0;
    if (map.offset <= 0 || map.offset >= size)
      return std::nullopt;
    map.order = Order::Cyclic;
    index = sum.getLhs();
  }
  auto loop = index.getDefiningOp<linalg::IndexOp>();
  if (!loop || loop->getParentOp() != op)
    return std::nullopt;
  map.factors = {static_cast<unsigned>(loop.getDim())};
  return map;
}

/// Binds the dimensions of a table that the body reads with `extract`. One
/// that is indexed by a loop follows that loop. If the body only passes the
/// element on, any other can be split too: the device that has the element
/// contributes it.
static void addLookup(FactorRule &rule, linalg::LinalgOp op,
                      tensor::ExtractOp extract, TensorMap &table) {
  std::optional<Partial> kind = getLookupReduction(extract.getType());
  bool isLookup =
      kind && rule.results.size() == 1 && extract->hasOneUse() &&
      *extract->user_begin() == op.getBlock()->getTerminator() &&
      rule.operands[rule.operands.size() - 2].role == TensorMap::ShapeOnly &&
      &table == &rule.operands.back();
  llvm::SmallBitVector seen(op.getNumLoops());
  for (auto [dim, index] : llvm::enumerate(extract.getIndices())) {
    int64_t size = table.type.getDimSize(dim);
    std::optional<DimMap> map = matchLoopIndex(op, index, size);
    if (map && !seen.test(map->factors[0]) &&
        rule.factors[map->factors[0]].size == size) {
      seen.set(map->factors[0]);
      table.dims[dim] = *map;
    } else if (isLookup) {
      table.dims[dim].factors = {rule.addFactor(size, Factor::Reduction)};
      rule.results[0].reduction = *kind;
    }
  }
}

void mesh::populateRule(FactorRule &rule, linalg::LinalgOp op) {
  SmallVector<TensorMap *> operands;
  unsigned numOwn = 0;
  for (Type type : op->getOperandTypes())
    operands.push_back(isa<RankedTensorType>(type) ? &rule.operands[numOwn++]
                                                   : nullptr);
  addLoops(rule, op.getIndexingMapsArray(), operands, op.getNumLoops());
  classifyReductions(rule, op,
                     ArrayRef(operands).take_back(rule.results.size()));
  if (op.getNumReductionLoops() != 0 &&
      (linalg::isaContractionOpInterface(op) ||
       linalg::isaConvolutionOpInterface(op)))
    countFlops(rule);

  if (numOwn == rule.operands.size())
    return;
  for (auto [use, table] :
       llvm::drop_begin(llvm::zip(getTensorUses(op), rule.operands), numOwn))
    if (auto extract = dyn_cast<tensor::ExtractOp>(use->getOwner()))
      addLookup(rule, op, extract, table);
}

void mesh::populateRule(FactorRule &rule, MatmulOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  addLoops(rule, maps, llvm::to_vector(llvm::make_pointer_range(rule.operands)),
           maps.front().getNumDims());
  if (rule.results[0].type.getElementType().isInteger(1))
    rule.operands[2].reduction = rule.results[0].reduction = Partial::BitwiseOr;
  countFlops(rule);
}

std::optional<Partial> mesh::getLookupReduction(Type elementType) {
  if (elementType.isInteger(1))
    return Partial::BitwiseOr;
  if (elementType.isSignlessIntOrIndex())
    return Partial::Sum;
  if (elementType.isFloat())
    return Partial::Max;
  return std::nullopt;
}
