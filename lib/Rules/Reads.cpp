// Ops that read part of a tensor.

#include "lib/Rules/Indexing.h"
#include "lib/Rules/Models.h"
#include "lib/Rules/Slices.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mesh;

namespace {

struct ExtractModel final : MovementModel<ExtractModel, tensor::ExtractOp> {
  void populateFactorRule(Operation *operation, FactorRule &rule) const {
    auto op = cast<tensor::ExtractOp>(operation);
    for (unsigned dim : llvm::seq(op.getIndices().size()))
      rule.addLookupFactor(0, dim);
  }

  SmallVector<Value> buildLocalForm(Operation *operation,
                                    Localizer &local) const {
    auto op = cast<tensor::ExtractOp>(operation);
    ImplicitLocOpBuilder &b = local.builder;
    SmallVector<Value> indices(op.getIndices());
    checkBounds(local, 0, indices);
    Value isOwned = localizeLookup(b, local, 0, indices);
    Value element = tensor::ExtractOp::create(b, op.getTensor(), indices);
    return {local.reduceScalar(buildContribution(b, isOwned, element),
                               *getLookupReduction(op.getType()),
                               "an element of a split tensor")};
  }
};

struct ExtractSliceModel final
    : MovementModel<ExtractSliceModel, tensor::ExtractSliceOp> {
  void populateFactorRule(Operation *operation, FactorRule &rule) const {
    auto op = cast<tensor::ExtractSliceOp>(operation);
    TensorMap &source = rule.operands[0];
    source.access = getAccess(op);
    forEachSlicedDim(op, rule.results[0], [&](unsigned dim, DimMap *placed) {
      if (source.type.isDynamicDim(dim))
        return;
      int64_t size = op.getStaticSize(dim);
      if (placed && (size > 1 || source.type.getDimSize(dim) == 1)) {
        placed->factors = {rule.addFactor(size)};
        source.dims[dim] = {placed->factors, 1, op.getStaticOffset(dim)};
        source.dims[dim].stride = size > 1 ? op.getStaticStride(dim) : 1;
      } else if (rule.hasStaticShapes()) {
        rule.addLookupFactor(0, dim);
      }
    });
  }

  SmallVector<Value> buildLocalForm(Operation *operation,
                                    Localizer &local) const {
    auto op = cast<tensor::ExtractSliceOp>(operation);
    checkBounds(local, 0, op);
    const FactorRule &rule = local.getRule();
    llvm::SmallBitVector dropped =
        getDroppedDims(op.getStaticSizes(), rule.results[0].type);
    SmallVector<OpFoldResult> offsets = op.getMixedOffsets(),
                              sizes = op.getMixedSizes(),
                              strides = op.getMixedStrides();
    ImplicitLocOpBuilder &b = local.builder;
    llvm::SmallBitVector lookedUp(offsets.size());
    for (unsigned dim : llvm::seq(offsets.size())) {
      std::optional<unsigned> factor = local.getSplitFactor(0, dim);
      if (factor && rule.factors[*factor].kind == Factor::Reduction) {
        lookedUp.set(dim);
      } else if (factor) {
        offsets[dim] = b.getIndexAttr(0);
        strides[dim] = b.getIndexAttr(1);
        sizes[dim] = b.getIndexAttr(local.getLength(*factor));
      }
    }
    RankedTensorType type = local.getLocalType(1);
    if (lookedUp.none())
      return {tensor::ExtractSliceOp::create(b, type, op.getSource(), offsets,
                                             sizes, strides)};

    Value found = buildElementwise(
        b, type, {}, [&](ImplicitLocOpBuilder &b, ValueRange at, ValueRange) {
          SmallVector<Value> indices, sought(offsets.size());
          for (unsigned dim : llvm::seq(offsets.size())) {
            Value index = toValue(b, offsets[dim]);
            if (!dropped.test(dim)) {
              index = b.createOrFold<arith::AddIOp>(
                  b.createOrFold<arith::MulIOp>(at.front(),
                                                toValue(b, strides[dim])),
                  index);
              at = at.drop_front();
            }
            indices.push_back(index);
            if (lookedUp.test(dim))
              sought[dim] = index;
          }
          Value isOwned = localizeLookup(b, local, 0, sought);
          for (unsigned dim : lookedUp.set_bits())
            indices[dim] = sought[dim];
          return buildContribution(
              b, isOwned,
              tensor::ExtractOp::create(b, op.getSource(), indices));
        });
    return {found};
  }
};

struct GatherModel final : MovementModel<GatherModel, tensor::GatherOp> {
  bool hasFactorRule(Operation *) const { return false; }
  void populateFactorRule(Operation *, FactorRule &) const {}
};

} // namespace

void mesh::attachReadModels(Dialect *dialect) {
  attachModels<ExtractModel, ExtractSliceModel, GatherModel>(dialect);
}
