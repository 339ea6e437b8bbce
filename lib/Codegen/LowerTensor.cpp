// The ops of the tensor dialect.

#include "lib/Codegen/Elements.h"
#include "lib/Codegen/Evaluator.h"
#include "lib/Codegen/Lowering.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

static void checkNotNegative(Emitter &e, ArrayRef<Index> sizes) {
  for (Index size : sizes)
    e.check(e.compare(Predicate::sge, size, 0), "size {} is negative", size);
}

static Sizes getSizes(Lowering &l, RankedTensorType type, ValueRange dynamic) {
  Sizes sizes =
      l.getIndices(getMixedValues(type.getShape(), dynamic, type.getContext()));
  checkNotNegative(l.e, sizes);
  return sizes;
}

static void checkPosition(Emitter &e, ArrayRef<Index> position,
                          ArrayRef<Index> sizes) {
  for (auto [index, size] : llvm::zip_equal(position, sizes))
    e.check(e.compare(Predicate::ult, index, size), "index {} is out of bounds",
            index);
}

static Value readElement(Lowering &l, const Formula &formula,
                         ArrayRef<Index> position) {
  l.storage.flush();
  Run run = {Sizes(position), 0, 1, nullptr};
  return Evaluator(l.e, formula, run).evaluate(formula.terms.size() - 1);
}

/// The tensor that `op` updates, in memory that it may overwrite.
static Formula takeDestination(Lowering &l, Operation *op, Value dest) {
  Formula formula = l.getTensor(dest);
  l.release(op);
  return l.storage.makeOwned(std::move(formula));
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

static Lowered lower(Lowering &l, tensor::EmptyOp op) {
  Type element = op.getType().getElementType();
  return Formula::splat(l.e.constant(getRegisterType(element), 0), element,
                        getSizes(l, op.getType(), op.getDynamicSizes()));
}

static Lowered lower(Lowering &l, tensor::SplatOp op) {
  return Formula::splat(l.getScalar(op.getInput()), op.getInput().getType(),
                        getSizes(l, op.getType(), op.getDynamicSizes()));
}

static Lowered lower(Lowering &l, tensor::GenerateOp op) {
  Formula result =
      l.storage.allocate(op.getType().getElementType(),
                         getSizes(l, op.getType(), op.getDynamicExtents()));
  lowerGenerate(l, op.getBody(), result.getView(l.e));
  return result;
}

static Lowered lower(Lowering &l, tensor::FromElementsOp op) {
  Type element = op.getType().getElementType();
  Sizes sizes = getSizes(l, op.getType(), {});
  if (op.getElements().size() == 1)
    return Formula::splat(l.getScalar(op.getElements()[0]), element, sizes);
  Formula result = l.storage.allocate(element, sizes);
  Value data = result.getView(l.e).data;
  for (auto [i, value] : llvm::enumerate(op.getElements()))
    store(l.e, l.getScalar(value), advance(l.e, data, element, i), element);
  return result;
}

static Lowered lower(Lowering &l, tensor::ExtractOp op) {
  Emitter &e = l.e;
  const Formula &source = l.getTensor(op.getTensor());
  Sizes position = l.getIndices(op.getIndices());
  if (!op->getParentOfType<linalg::LinalgOp>()) {
    checkPosition(e, position, source.sizes);
    return readElement(l, source, position);
  }
  // The padding of a shard may hold any index, and reads 0 as in a formula.
  Value inBounds = e.constant(e.getI1Type(), 1);
  for (auto [index, size] : llvm::zip_equal(position, source.sizes))
    inBounds = e.both(inBounds, e.compare(Predicate::ult, index, size));
  Value zero = e.constant(getRegisterType(op.getType()), 0);
  return e.loop(0, e.select(inBounds, Index(1), Index(0)), 1, zero,
                [&](Index, ValueRange) {
                  return Values{readElement(l, source, position)};
                })[0];
}

static Lowered lower(Lowering &l, tensor::InsertOp op) {
  Formula result = takeDestination(l, op, op.getDest());
  Sizes position = l.getIndices(op.getIndices());
  checkPosition(l.e, position, result.sizes);
  store(l.e, l.getScalar(op.getScalar()),
        result.getView(l.e).getAddress(l.e, position), result.getElement());
  return result;
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

static Lowered lower(Lowering &l, tensor::DimOp op) {
  const Sizes &sizes = l.getTensor(op.getSource()).sizes;
  Index dim = l.getIndex(op.getIndex()), result = 0;
  checkPosition(l.e, dim, Index(sizes.size()));
  for (auto [i, size] : llvm::enumerate(sizes))
    result = l.e.select(l.e.compare(Predicate::eq, dim, i), size, result);
  return l.e.get(result);
}

static Lowered lower(Lowering &l, tensor::RankOp op) {
  return l.e.get(l.getTensor(op.getTensor()).sizes.size());
}

static Lowered lower(Lowering &l, tensor::CastOp op) {
  return l.getTensor(op.getSource());
}

static Lowered lower(Lowering &l, tensor::BitcastOp op) {
  Formula source = l.getDense(op.getSource());
  l.storage.flush();
  source.terms.back().element = op.getType().getElementType();
  return source;
}

static Formula reshape(Lowering &l, Operation *op, ArrayRef<Index> sizes) {
  Formula source = l.getTensor(op->getOperand(0));
  l.release(op);
  return l.storage.reshape(std::move(source), sizes);
}

static Lowered lower(Lowering &l, tensor::CollapseShapeOp op) {
  const Formula &source = l.getTensor(op.getSrc());
  if (isFoldedIntoPacking(op))
    return op.getSrc().hasOneUse() ? source : l.getStored(op.getSrc());
  Sizes sizes;
  for (const ReassociationIndices &group : op.getReassociationIndices())
    sizes.push_back(
        product(ArrayRef(source.sizes).slice(group[0], group.size())));
  return reshape(l, op, sizes);
}

static Formula reshapeChecked(Lowering &l, Operation *op,
                              ArrayRef<Index> sizes) {
  checkNotNegative(l.e, sizes);
  Type byte = l.e.getI8Type();
  Index count = getByteCount(l.e, byte, sizes);
  l.e.check(l.e.compare(Predicate::eq, count,
                        product(l.getTensor(op->getOperand(0)).sizes)),
            "a shape with {} elements does not fit the tensor", count);
  return reshape(l, op, sizes);
}

static Lowered lower(Lowering &l, tensor::ExpandShapeOp op) {
  return reshapeChecked(l, op, l.getIndices(op.getMixedOutputShape()));
}

static Lowered lower(Lowering &l, tensor::ReshapeOp op) {
  const Formula &shape = l.getTensor(op.getShape());
  Sizes sizes;
  for (auto [dim, size] : llvm::enumerate(op.getType().getShape())) {
    if (ShapedType::isStatic(size))
      sizes.push_back(size);
    else
      sizes.emplace_back(l.e, convert(l.e, readElement(l, shape, Index(dim)),
                                      shape.getElement(), l.e.i64, false));
  }
  return reshapeChecked(l, op, sizes);
}

//===----------------------------------------------------------------------===//
// Parts
//===----------------------------------------------------------------------===//

/// The part of `whole` that `op` names, without the `dropped` dimensions.
static Formula getSlice(Lowering &l, OffsetSizeAndStrideOpInterface op,
                        const llvm::SmallBitVector &dropped,
                        const Formula &whole) {
  Emitter &e = l.e;
  Sizes offsets = l.getIndices(op.getMixedOffsets());
  Sizes sizes = l.getIndices(op.getMixedSizes());
  Sizes steps = l.getIndices(op.getMixedStrides());
  checkNotNegative(e, sizes);
  Sizes kept;
  SmallVector<Subscript> subscripts;
  for (auto [dim, bound] : llvm::enumerate(whole.sizes)) {
    Index first = offsets[dim], last = first + (sizes[dim] - 1) * steps[dim];
    e.check(e.either(e.compare(Predicate::eq, sizes[dim], 0),
                     e.both(e.compare(Predicate::ult, first, bound),
                            e.compare(Predicate::ult, last, bound))),
            "a slice from offset {} is out of bounds", first);
    subscripts.push_back({first, {}});
    if (dropped[dim])
      continue;
    subscripts.back().steps.emplace_back(kept.size(), steps[dim]);
    kept.push_back(sizes[dim]);
  }
  return whole.reindex(kept, subscripts);
}

static Lowered lower(Lowering &l, tensor::ExtractSliceOp op) {
  Formula slice =
      getSlice(l, op, op.getDroppedDims(), l.getTensor(op.getSource()));
  // A view would keep the whole tensor from being updated in place.
  bool isUpdated = llvm::any_of(op.getSource().getUses(), [](OpOperand &use) {
    return isa<tensor::InsertSliceOp, tensor::InsertOp>(use.getOwner()) &&
           use.getOperandNumber() == 1;
  });
  return isUpdated && !slice.isSplat() ? l.storage.copy(slice) : slice;
}

static Lowered lower(Lowering &l, tensor::InsertSliceOp op) {
  Formula source = l.getTensor(op.getSource());
  Formula result = takeDestination(l, op, op.getDest());
  View part = getSlice(l, op, op.getDroppedDims(), result).getView(l.e);
  for (auto [size, axis] : llvm::zip_equal(source.sizes, part.axes))
    l.e.checkSize(size, axis.size);
  l.storage.write(source, part);
  return result;
}

static Lowered lower(Lowering &l, tensor::ConcatOp op) {
  uint64_t joined = op.getDim();
  Sizes sizes = l.getTensor(op.getInputs()[0]).sizes;
  for (Value input : op.getInputs().drop_front())
    for (auto [dim, size] : llvm::enumerate(l.getTensor(input).sizes))
      if (dim == joined)
        sizes[dim] = sizes[dim] + size;
      else
        l.e.checkSize(size, sizes[dim]);

  Formula result = l.storage.allocate(op.getType().getElementType(), sizes);
  Sizes offsets(sizes.size());
  for (Value input : op.getInputs()) {
    const Formula &part = l.getTensor(input);
    l.storage.write(part, result.getView(l.e).slice(l.e, offsets, part.sizes));
    offsets[joined] = offsets[joined] + part.sizes[joined];
  }
  return result;
}

static Lowered lower(Lowering &l, tensor::PadOp op) {
  Emitter &e = l.e;
  Formula source = l.getTensor(op.getSource());
  Sizes low = l.getIndices(op.getMixedLowPad());
  Sizes high = l.getIndices(op.getMixedHighPad()), sizes;
  checkNotNegative(e, low);
  checkNotNegative(e, high);
  for (auto [dim, size] : llvm::enumerate(source.sizes))
    sizes.push_back(low[dim] + size + high[dim]);
  Formula result = l.storage.allocate(source.getElement(), sizes);
  lowerGenerate(l, op.getRegion(), result.getView(e));
  l.storage.write(source, result.getView(e).slice(e, low, source.sizes));
  return result;
}

void codegen::lowerTensorOp(Lowering &l, Operation *op) {
  using namespace tensor;
  TypeSwitch<Operation *>(op)
      .Case<BitcastOp, CastOp, CollapseShapeOp, ConcatOp, DimOp, EmptyOp,
            ExpandShapeOp, ExtractOp, ExtractSliceOp, FromElementsOp,
            GenerateOp, InsertOp, InsertSliceOp, PadOp, RankOp, ReshapeOp,
            SplatOp>(
          [&](auto known) { l.define(op->getResult(0), lower(l, known)); });
}
