// Convolutions and windowed reductions. A device that has some of the windows
// needs a halo around its part of the input.
//
// Take 12 elements on 3 devices, and a window of 3 with one zero at each end.
// Device 1 has windows 4 to 7, which cover elements 3 to 8. So each device gets
// 4 + 2 elements from `4 * position - 1` on, zeroes those that lie outside the
// input, and runs the op with no padding.

#include "dialect/mesh/Reductions.h"
#include "lib/Rules/Models.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mesh;

/// Binds an input dimension to `factor`, each index of which moves `step`
/// places in the dilated input, and covers `span` places from there.
static DimMap followWindows(unsigned factor, const Slide &slide, int64_t step,
                            int64_t span) {
  int64_t first = llvm::divideCeilSigned(-slide.low, slide.inputDilation);
  int64_t last =
      llvm::divideFloorSigned(span - step - 1 - slide.low, slide.inputDilation);
  DimMap map{{factor}, step, first};
  map.halo = std::max<int64_t>(last - first + 1, 0);
  map.divisor = slide.inputDilation;
  return map;
}

/// Pads `slide` so that exactly `count` windows fit a device's `length`
/// elements, which start at `offset` on the first device.
static void fitSlide(Slide &slide, int64_t offset, int64_t length,
                     int64_t count) {
  slide.low += offset * slide.inputDilation;
  slide.high = (count - 1) * slide.stride + slide.getSpan() - slide.low -
               Slide::dilate(length, slide.inputDilation);
}

/// Fits the slides of `op` to this device, and masks what stands for padding.
/// Slide `i` is along dimension `inputDims[i]`, and `resultDims[i]` of the
/// result.
template <typename Op>
static void localizeSlides(Op op, Localizer &local, SmallVector<Slide> slides,
                           ArrayRef<int64_t> inputDims,
                           ArrayRef<int64_t> resultDims, TypedAttr padding) {
  const FactorRule &rule = local.getRule();
  RankedTensorType input = local.getLocalType(0),
                   result = local.getLocalType(rule.operands.size());
  SmallVector<unsigned> padded;
  for (auto [slide, from, to] :
       llvm::zip_equal(slides, inputDims, resultDims)) {
    if (!local.getSplitFactor(0, from))
      continue;
    if (slide.low > 0 || slide.high > 0)
      padded.push_back(from);
    fitSlide(slide, rule.operands[0].dims[from].offset, input.getDimSize(from),
             result.getDimSize(to));
  }
  op.setSlides(slides);
  op.getInputMutable().assign(
      local.maskOutside(op.getInput(), 0, padded, padding));
}

static uint64_t countPoints(RankedTensorType result, ArrayRef<int64_t> window) {
  return llvm::SaturatingMultiply(countElements(result.getShape()),
                                  countElements(window));
}

namespace {

struct ConvolutionModel final : RuleModel<ConvolutionModel, ConvolutionOp> {
  void populateFactorRule(Operation *operation, FactorRule &rule) const {
    auto op = cast<ConvolutionOp>(operation);
    if (llvm::any_of(op->getOperandTypes(), [](Type type) {
          return cast<ShapedType>(type).getNumElements() == 0;
        }))
      return;
    TensorMap &input = rule.operands[0], &kernel = rule.operands[1],
              &result = rule.results[0];
    ArrayRef<int64_t> in = op.getInputDims(), taps = op.getKernelDims(),
                      out = op.getResultDims();
    input.dims[in[0]].factors = result.dims[out[0]].factors = {
        rule.addFactor(input.type.getDimSize(in[0]))};

    int64_t groups = op.getGroups();
    int64_t made = kernel.type.getDimSize(taps[0]),
            read = kernel.type.getDimSize(taps[1]);
    if (groups == 1) {
      kernel.dims[taps[0]].factors =
          result.dims[out[1]].factors = {rule.addFactor(made)};
      kernel.dims[taps[1]].factors =
          input.dims[in[1]].factors = {rule.addFactor(read, Factor::Reduction)};
    } else {
      unsigned group = rule.addFactor(groups);
      kernel.dims[taps[0]] = result.dims[out[1]] = {{group}, made / groups};
      input.dims[in[1]] = {{group}, read};
    }

    for (auto [slide, from, tap, to] :
         llvm::zip_equal(op.getSlides(), in.drop_front(2), taps.drop_front(2),
                         out.drop_front(2))) {
      int64_t count = result.type.getDimSize(to);
      if (count >= slide.size || count == 0) {
        result.dims[to].factors = {rule.addFactor(count)};
        input.dims[from] = followWindows(result.dims[to].factors[0], slide,
                                         slide.stride, slide.getSpan());
        continue;
      }
      // In the gradient of a kernel, the image is the kernel. Its padding would
      // meet real elements of the input, which may be infinite.
      unsigned factor = rule.addFactor(slide.size, Factor::Reduction);
      rule.factors[factor].evenOnly = true;
      kernel.dims[tap].factors = {factor};
      input.dims[from] = followWindows(factor, slide, slide.windowDilation,
                                       Slide::dilate(count, slide.stride));
    }
    if (result.type.getElementType().isInteger(1))
      result.reduction = Partial::BitwiseOr;
  }

  OperandRole getOperandLinearity(Operation *, OpOperand &) const {
    return OperandRole::Multiplicand;
  }

  /// The zeros between the elements of a dilated input do not count.
  Work estimateWork(Operation *operation) const {
    auto op = cast<ConvolutionOp>(operation);
    SmallVector<int64_t> window{
        2, op.getKernel().getType().getDimSize(op.getKernelDims()[1])};
    for (const Slide &slide : op.getSlides())
      window.push_back(llvm::divideCeilSigned(slide.size, slide.inputDilation));
    return {countPoints(op.getType(), window)};
  }

  SmallVector<Value> buildLocalForm(Operation *operation,
                                    Localizer &local) const {
    auto op = cast<ConvolutionOp>(operation);
    if (std::optional<unsigned> group =
            local.getSplitFactor(0, op.getInputDims()[1]);
        group && op.getGroups() != 1)
      op.setGroups(local.getLength(*group));
    local.maskContraction();
    localizeSlides(
        op, local, op.getSlides(), op.getInputDims().drop_front(2),
        op.getResultDims().drop_front(2),
        local.builder.getZeroAttr(getElementTypeOrSelf(op.getInput())));
    return local.retype();
  }
};

struct ReduceWindowModel final : RuleModel<ReduceWindowModel, ReduceWindowOp> {
  void populateFactorRule(Operation *op, FactorRule &rule) const {
    TensorMap &input = rule.operands[0], &result = rule.results[0];
    for (auto [dim, slide] :
         llvm::enumerate(cast<ReduceWindowOp>(op).getSlides())) {
      if (input.type.getDimSize(dim) == 0)
        continue;
      unsigned factor = rule.addFactor(result.type.getDimSize(dim));
      result.dims[dim].factors = {factor};
      input.dims[dim] =
          followWindows(factor, slide, slide.stride, slide.getSpan());
    }
  }

  OperandRole getOperandLinearity(Operation *op, OpOperand &) const {
    return cast<ReduceWindowOp>(op).getReduction() == Partial::Sum
               ? OperandRole::Addend
               : OperandRole::Coefficient;
  }

  Work estimateWork(Operation *operation) const {
    auto op = cast<ReduceWindowOp>(operation);
    return {0, op.getType().getElementType().isFloat()
                   ? countPoints(op.getType(), op.getWindow())
                   : 0};
  }

  SmallVector<Value> buildLocalForm(Operation *operation,
                                    Localizer &local) const {
    auto op = cast<ReduceWindowOp>(operation);
    auto dims = llvm::to_vector(llvm::seq(op.getType().getRank()));
    localizeSlides(
        op, local, op.getSlides(), dims, dims,
        getIdentity(op.getReduction(), op.getType().getElementType()));
    return local.retype();
  }
};

/// A factor counts strides of the input. A device takes every window that
/// touches its part, all that those cover, and cuts its part from the result.
struct WindowGradientModel final
    : RuleModel<WindowGradientModel, WindowGradientOp> {
  void populateFactorRule(Operation *op, FactorRule &rule) const {
    TensorMap &input = rule.operands[0], &gradient = rule.operands[1];
    if (input.type.getNumElements() == 0 || gradient.type.getNumElements() == 0)
      return;
    for (auto [dim, slide] :
         llvm::enumerate(cast<WindowGradientOp>(op).getSlides())) {
      int64_t stride = slide.stride, span = std::max(slide.size, stride);
      unsigned factor = rule.addFactor(
          llvm::divideCeilSigned(input.type.getDimSize(dim), stride));
      // The first and the last window that touch the first stride.
      int64_t first = llvm::divideCeilSigned(slide.low - span + 1, stride);
      int64_t last = llvm::divideFloorSigned(slide.low + stride - 1, stride);
      rule.results[0].dims[dim] = {{factor}, stride};
      gradient.dims[dim] = {{factor}, 1, first, Order::Ascending, last - first};
      input.dims[dim] = {{factor},
                         stride,
                         first * stride - slide.low,
                         Order::Ascending,
                         (last - first - 1) * stride + span};
    }
  }

  OperandRole getOperandLinearity(Operation *, OpOperand &operand) const {
    return operand.getOperandNumber() == 1 ? OperandRole::Addend
                                           : OperandRole::Coefficient;
  }

  Work estimateWork(Operation *operation) const {
    auto op = cast<WindowGradientOp>(operation);
    return {0, op.getType().getElementType().isFloat()
                   ? countPoints(op.getGradient().getType(), op.getWindow())
                   : 0};
  }

  SmallVector<Value> buildLocalForm(Operation *operation,
                                    Localizer &local) const {
    auto op = cast<WindowGradientOp>(operation);
    ImplicitLocOpBuilder &b = local.builder;
    RankedTensorType input = local.getLocalType(0),
                     result = local.getLocalType(2);
    SmallVector<Slide> slides = op.getSlides();
    SmallVector<int64_t> offsets(slides.size()), strides(slides.size(), 1);
    SmallVector<unsigned> dims;
    for (auto [dim, slide] : llvm::enumerate(slides)) {
      if (!local.getSplitFactor(0, dim) || slide.isTrivial())
        continue;
      dims.push_back(dim);
      offsets[dim] = -local.getRule().operands[0].dims[dim].offset;
      slide.low = 0;
      fitSlide(slide, 0, input.getDimSize(dim),
               local.getLocalType(1).getDimSize(dim));
    }
    Type element = input.getElementType();
    Value padded = local.maskOutside(op.getInput(), 0, dims,
                                     getIdentity(op.getReduction(), element));
    Value gradient =
        local.maskOutside(op.getGradient(), 1, dims, b.getZeroAttr(element));
    auto all = cast<WindowGradientOp>(b.clone(*op));
    all->setOperands({padded, gradient});
    all.setSlides(slides);
    all.getResult().setType(input);
    return {tensor::ExtractSliceOp::create(b, result, all, ValueRange(),
                                           ValueRange(), ValueRange(), offsets,
                                           result.getShape(), strides)};
  }
};

} // namespace

void mesh::attachSlideModels(Dialect *dialect) {
  attachModels<ConvolutionModel, ReduceWindowModel, WindowGradientModel>(
      dialect);
}
