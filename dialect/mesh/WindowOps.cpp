#include "dialect/mesh/Checks.h"

using namespace mlir;
using namespace mlir::mesh;

namespace {
/// An attribute with an entry for each slide, or with none.
struct Column {
  StringLiteral name;
  int64_t Slide::*field;
};
} // namespace

static constexpr Column kColumns[] = {
    {"strides", &Slide::stride},
    {"low", &Slide::low},
    {"high", &Slide::high},
    {"input_dilations", &Slide::inputDilation},
    {"window_dilations", &Slide::windowDilation}};

static ArrayRef<int64_t> getEntries(Operation *op, const Column &column) {
  auto attr = dyn_cast_if_present<DenseI64ArrayAttr>(
      op->getInherentAttr(column.name).value_or(nullptr));
  return attr ? attr.asArrayRef() : ArrayRef<int64_t>();
}

static SmallVector<Slide> readSlides(Operation *op, ArrayRef<int64_t> sizes) {
  auto slides =
      llvm::map_to_vector(sizes, [](int64_t size) { return Slide{size}; });
  for (const Column &column : kColumns)
    for (auto [slide, entry] : llvm::zip(slides, getEntries(op, column)))
      slide.*column.field = entry;
  return slides;
}

static void writeSlides(Operation *op, ArrayRef<Slide> slides) {
  Builder builder(op->getContext());
  for (const Column &column : kColumns) {
    auto entries = llvm::map_to_vector(
        slides, [&](const Slide &slide) { return slide.*column.field; });
    if (llvm::all_of(entries, [&](int64_t entry) {
          return entry == Slide().*column.field;
        }))
      entries.clear();
    op->setInherentAttr(builder.getStringAttr(column.name),
                        builder.getDenseI64ArrayAttr(entries));
  }
}

/// Checks the slides, and that they give `counts` windows in `inputSizes`.
static LogicalResult verifySlides(Operation *op, ArrayRef<Slide> slides,
                                  ArrayRef<int64_t> inputSizes,
                                  ArrayRef<int64_t> counts) {
  for (const Column &column : kColumns) {
    ArrayRef<int64_t> entries = getEntries(op, column);
    int64_t least = Slide().*column.field == 1 ? 1 : -kMaxOffset;
    if ((!entries.empty() && entries.size() != slides.size()) ||
        llvm::any_of(entries, [&](int64_t entry) {
          return entry < least || entry > kMaxOffset;
        }))
      return op->emitOpError()
             << column.name << " needs " << slides.size() << " entries from "
             << least << " to 2^40, not [" << entries << "]";
  }
  SmallVector<int64_t> expected;
  for (auto [slide, size] : llvm::zip_equal(slides, inputSizes)) {
    if (size > kMaxOffset / slide.inputDilation ||
        slide.size > kMaxOffset / slide.windowDilation)
      return op->emitOpError("a dilated size is over the limit of 2^40");
    expected.push_back(slide.countWindows(size));
  }
  if (counts != ArrayRef(expected))
    return op->emitOpError()
           << "[" << expected << "] windows fit, not [" << counts << "]";
  return success();
}

/// For a window over every dimension, with a value for each in `windows`.
template <typename Op>
static LogicalResult verifyPooling(Op op, RankedTensorType windows) {
  RankedTensorType input = op.getInput().getType();
  if (static_cast<int64_t>(op.getWindow().size()) != input.getRank() ||
      llvm::any_of(op.getWindow(), [](int64_t size) { return size < 1; }))
    return op.emitOpError()
           << "window needs " << input.getRank() << " positive sizes, not ["
           << op.getWindow() << "]";
  if (failed(verifyTensorLimits(op)) ||
      failed(verifySlides(op, op.getSlides(), input.getShape(),
                          windows.getShape())))
    return failure();
  return verifyIdentity(op, op.getReduction(), input.getElementType());
}

/// The sizes of `tensor`, in the order of `dims`.
static SmallVector<int64_t> getSizes(Value tensor, ArrayRef<int64_t> dims) {
  return llvm::map_to_vector(dims, [&](int64_t dim) {
    return cast<ShapedType>(tensor.getType()).getDimSize(dim);
  });
}

SmallVector<Slide> ConvolutionOp::getSlides() {
  return readSlides(*this,
                    getSizes(getKernel(), getKernelDims().drop_front(2)));
}

void ConvolutionOp::setSlides(ArrayRef<Slide> slides) {
  writeSlides(*this, slides);
}

LogicalResult ConvolutionOp::verify() {
  int64_t rank = getType().getRank();
  auto verifyDims = [&](StringRef name, ArrayRef<int64_t> dims,
                        RankedTensorType type) -> LogicalResult {
    if (rank < 3 || type.getRank() != rank ||
        static_cast<int64_t>(dims.size()) != rank)
      return emitOpError() << name << " has " << dims.size() << " entries for "
                           << type
                           << ", but all three lists and tensors need one "
                              "rank, of at least 3";
    return verifyDistinctDims(*this, name, dims, rank);
  };
  if (failed(verifyTensorLimits(*this)) || // C1
      failed(verifyDims("input_dims", getInputDims(), getInput().getType())) ||
      failed(
          verifyDims("kernel_dims", getKernelDims(), getKernel().getType())) ||
      failed(verifyDims("result_dims", getResultDims(), getType())))
    return failure();

  SmallVector<int64_t> input = getSizes(getInput(), getInputDims()),
                       kernel = getSizes(getKernel(), getKernelDims()),
                       result = getSizes(getResult(), getResultDims());
  int64_t groups = getGroups();
  if (input[1] % groups != 0 || input[1] / groups != kernel[1] ||
      kernel[0] % groups != 0) // C3
    return emitOpError() << "a kernel from " << kernel[1] << " to " << kernel[0]
                         << " features does not fit " << input[1]
                         << " features in " << groups << " groups";
  if (result[0] != input[0] || result[1] != kernel[0]) // C4
    return emitOpError() << "the result needs a batch of " << input[0]
                         << " and " << kernel[0] << " features, not "
                         << result[0] << " and " << result[1];
  return verifySlides(*this, getSlides(), ArrayRef(input).drop_front(2),
                      ArrayRef(result).drop_front(2)); // C2, C4
}

SmallVector<Slide> ReduceWindowOp::getSlides() {
  return readSlides(*this, getWindow());
}

void ReduceWindowOp::setSlides(ArrayRef<Slide> slides) {
  writeSlides(*this, slides);
}

LogicalResult ReduceWindowOp::verify() {
  return verifyPooling(*this, getType());
}

SmallVector<Slide> WindowGradientOp::getSlides() {
  return readSlides(*this, getWindow());
}

void WindowGradientOp::setSlides(ArrayRef<Slide> slides) {
  writeSlides(*this, slides);
}

LogicalResult WindowGradientOp::verify() {
  if (getReduction() != Partial::Max && getReduction() != Partial::Min) // C3
    return emitOpError() << "needs `max` or `min`, not `"
                         << stringifyPartial(getReduction()) << "`";
  return verifyPooling(*this, getGradient().getType());
}
