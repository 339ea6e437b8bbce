#include "lib/Partition/Share.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

using namespace mlir;
using namespace mlir::mesh;

bool Share::isPadded(unsigned factor) const {
  return isSplit(factor) && getRule().factors[factor].size %
                                    mesh.getNumDevices(strategy.axes[factor]) !=
                                0;
}

int64_t Share::getLength(unsigned factor) const {
  return llvm::divideCeilSigned(getRule().factors[factor].size,
                                mesh.getNumDevices(strategy.axes[factor]));
}

Value Share::getStart(unsigned factor) {
  if (!starts[factor])
    starts[factor] = builder.createOrFold<arith::MulIOp>(
        mesh.getResharder().position(builder, builder.getLoc(),
                                     strategy.axes[factor]),
        arith::ConstantIndexOp::create(builder, getLength(factor)));
  return starts[factor];
}

std::optional<unsigned> Share::getSplitFactor(unsigned port,
                                              unsigned dim) const {
  ArrayRef<unsigned> factors = getRule().getPort(port).dims[dim].factors;
  if (factors.size() == 1 && isSplit(factors.front()))
    return factors.front();
  return std::nullopt;
}

RankedTensorType Share::getLocalType(unsigned port) const {
  RankedTensorType type = getRule().getPort(port).type;
  return type.clone(
      llvm::map_to_vector(llvm::seq(type.getRank()), [&](unsigned dim) {
        return space.getWindow(strategy, port, dim).length;
      }));
}

Value Share::isInBounds(ImplicitLocOpBuilder &b, unsigned factor, Value index) {
  Value start = getStart(factor);
  Value size =
      arith::ConstantIndexOp::create(builder, getRule().factors[factor].size);
  Value left = arith::SubIOp::create(builder, size, start);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::slt, index, left);
}

Value Share::mask(Value operand, unsigned port, ArrayRef<unsigned> factors,
                  TypedAttr fill) {
  auto type = cast<RankedTensorType>(operand.getType());
  SmallVector<std::pair<unsigned, unsigned>> padded;
  for (unsigned dim : llvm::seq(type.getRank()))
    if (std::optional<unsigned> factor = getSplitFactor(port, dim))
      if (isPadded(*factor) && llvm::is_contained(factors, *factor))
        padded.emplace_back(dim, *factor);
  if (padded.empty())
    return operand;

  Value filler = arith::ConstantOp::create(builder, fill);
  return buildElementwise(
      builder, type, operand,
      [&](ImplicitLocOpBuilder &b, ValueRange indices, Value element) {
        Value inBounds;
        for (auto [dim, factor] : padded)
          inBounds = buildAnd(b, inBounds, isInBounds(b, factor, indices[dim]));
        return arith::SelectOp::create(b, inBounds, element, filler);
      });
}

Value Share::reduceScalar(Value scalar, Partial kind, StringRef reason) {
  Layout pending{{}, toAxisList(space.getReductionAxes(strategy)), kind};
  Value boxed = tensor::FromElementsOp::create(
      builder, RankedTensorType::get({}, scalar.getType()), scalar);
  boxed = mesh.getResharder().emit(builder, builder.getLoc(), boxed, {},
                                   pending, Layout::replicated(0), reason);
  return tensor::ExtractOp::create(builder, boxed, ValueRange());
}

Value mesh::buildAnd(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  if (lhs && rhs)
    return arith::AndIOp::create(b, lhs, rhs);
  return lhs ? lhs : rhs;
}

Value mesh::buildInRange(ImplicitLocOpBuilder &b, Value index, int64_t size) {
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, index,
                               arith::ConstantIndexOp::create(b, size));
}

Value mesh::buildClamp(ImplicitLocOpBuilder &b, Value index, int64_t size) {
  Value first = arith::ConstantIndexOp::create(b, 0);
  if (size <= 1)
    return first;
  Value last = arith::ConstantIndexOp::create(b, size - 1);
  return arith::MinSIOp::create(b, arith::MaxSIOp::create(b, index, first),
                                last);
}

Value mesh::buildElementwise(
    ImplicitLocOpBuilder &b, RankedTensorType type, Value input,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange, Value)> body) {
  SmallVector<Value> inputs, dynamicSizes;
  if (input) {
    inputs.push_back(input);
    dynamicSizes = tensor::createDynamicDimValues(b, b.getLoc(), input);
  }
  Value init = tensor::EmptyOp::create(b, type, dynamicSizes);
  SmallVector<AffineMap> maps(inputs.size() + 1,
                              b.getMultiDimIdentityMap(type.getRank()));
  SmallVector<utils::IteratorType> iterators(type.getRank(),
                                             utils::IteratorType::parallel);
  // `body` may add ops at `b`, which must come before the new op.
  OpBuilder detached(b.getContext());
  auto generic = linalg::GenericOp::create(
      detached, b.getLoc(), type, inputs, init, maps, iterators,
      [&](OpBuilder &nested, Location loc, ValueRange arguments) {
        ImplicitLocOpBuilder inner(loc, nested);
        SmallVector<Value> indices;
        for (int64_t dim : llvm::seq(type.getRank()))
          indices.push_back(linalg::IndexOp::create(inner, dim));
        linalg::YieldOp::create(
            inner, body(inner, indices, input ? arguments.front() : Value()));
      });
  return b.insert(generic)->getResult(0);
}
