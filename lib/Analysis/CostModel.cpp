#include "lib/Analysis/CostModel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::mesh;
using llvm::SaturatingAdd;
using llvm::SaturatingMultiply;

static uint64_t countElements(ArrayRef<int64_t> shape) {
  uint64_t count = 1;
  for (int64_t size : shape)
    if (ShapedType::isStatic(size))
      count = SaturatingMultiply<uint64_t>(count, size);
  return count;
}

static uint64_t getElementBytes(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return 2 * getElementBytes(complex.getElementType());
  if (auto vector = dyn_cast<VectorType>(type))
    return SaturatingMultiply(countElements(vector.getShape()),
                              getElementBytes(vector.getElementType()));
  return llvm::divideCeil(type.isIntOrFloat()
                              ? type.getIntOrFloatBitWidth()
                              : IndexType::kInternalStorageBitWidth,
                          8);
}

uint64_t mesh::getTensorBytes(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? SaturatingMultiply(countElements(tensor.getShape()),
                                     getElementBytes(tensor.getElementType()))
                : 0;
}

uint64_t mesh::getTraffic(CollectiveOpInterface op, uint64_t devices) {
  // A message counts where it is sent.
  if (devices == 1 || isa<RecvOp>(op))
    return 0;
  uint64_t operand = getTensorBytes(op->getOperand(0).getType());
  if (isa<AllGatherOp, GatherOp>(op))
    return SaturatingMultiply(operand, devices - 1);
  if (isa<ReduceScatterOp, AllToAllOp, ScatterOp>(op))
    return operand - operand / devices;
  if (isa<AllReduceOp>(op))
    return SaturatingAdd(operand, operand - 2 * operand / devices);
  return operand;
}

static bool isFloatArithmetic(Operation &op) {
  return op.hasTrait<OpTrait::Elementwise>() && op.getNumResults() == 1 &&
         isa<FloatType>(getElementTypeOrSelf(op.getResult(0))) &&
         !isa<CastOpInterface, arith::SelectOp>(op);
}

Flops mesh::getFlops(Operation *op) {
  auto countResult = [&] {
    return countElements(
        cast<ShapedType>(op->getResult(0).getType()).getShape());
  };
  if (auto matmul = dyn_cast<MatmulOp>(op)) {
    uint64_t flops = SaturatingMultiply<uint64_t>(2, countResult());
    ArrayRef<int64_t> lhs = matmul.getLhs().getType().getShape();
    for (int64_t dim : matmul.getLhsContracting())
      flops = SaturatingMultiply(flops, countElements(lhs[dim]));
    return {flops, 0};
  }
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
    uint64_t points = countElements(linalgOp.getStaticLoopRanges());
    Block &body = *linalgOp.getBlock();
    bool multiplies = !body.getOps<arith::MulFOp>().empty() ||
                      !body.getOps<arith::MulIOp>().empty();
    if (multiplies && linalgOp.getNumReductionLoops() > 0 &&
        (linalg::isaContractionOpInterface(linalgOp) ||
         linalg::isaConvolutionOpInterface(linalgOp)))
      return {SaturatingMultiply<uint64_t>(2, points), 0};
    return {0, SaturatingMultiply<uint64_t>(
                   points, llvm::count_if(body, isFloatArithmetic))};
  }
  if (isFloatArithmetic(*op) && isa<RankedTensorType>(op->getResultTypes()[0]))
    return {0, countResult()};
  return {};
}

namespace {
/// The memory of a tensor and of its reshapes.
struct Buffer {
  uint64_t bytes;
  /// The op of the block that needs it last.
  Operation *lastUser;
};
} // namespace

static bool isReshape(Operation *op) {
  return isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
                         tensor::ReshapeOp, tensor::CastOp>(op);
}

static Buffer getBuffer(OpResult result) {
  Operation *maker = result.getOwner();
  SplatElementsAttr splat;
  if (isReshape(maker) ||
      isa<tensor::EmptyOp, linalg::FillOpInterface>(maker) ||
      matchPattern(result, m_Constant(&splat)))
    return {0, maker};

  Buffer buffer{getTensorBytes(result.getType()), maker};
  SmallVector<Value> aliases{result};
  while (buffer.bytes != 0 && !aliases.empty()) {
    for (Operation *user : aliases.pop_back_val().getUsers()) {
      if (isReshape(user))
        aliases.push_back(user->getResult(0));
      Block *block = maker->getBlock();
      user = block->findAncestorOpInBlock(*user);
      if (!user)
        buffer.lastUser = &block->back();
      else if (buffer.lastUser->isBeforeInBlock(user))
        buffer.lastUser = user;
    }
  }
  return buffer;
}

static uint64_t
getBlockPeak(Block &block, function_ref<uint64_t(Operation *)> getCalleePeak) {
  DenseMap<Value, Buffer> buffers;
  DenseMap<Operation *, uint64_t> freedAfter;
  uint64_t live = 0, peak = 0;
  for (Operation &op : block) {
    uint64_t made = 0, reused = 0, nested = getCalleePeak(&op);
    for (OpResult result : op.getResults()) {
      Buffer buffer = buffers[result] = getBuffer(result);
      made = SaturatingAdd(made, buffer.bytes);
      freedAfter[buffer.lastUser] += buffer.bytes;
    }
    if (auto writer = dyn_cast<DestinationStyleOpInterface>(op))
      for (Value init : llvm::SmallSetVector<Value, 2>(llvm::from_range,
                                                       writer.getDpsInits()))
        if (Buffer buffer = buffers.lookup(init); buffer.lastUser == &op)
          reused += buffer.bytes;
    for (Region &region : op.getRegions())
      nested = std::max(nested, getPeakBytes(region, getCalleePeak));

    peak = std::max(peak, SaturatingAdd(live - reused, std::max(made, nested)));
    live = live - freedAfter.lookup(&op) + made;
  }
  return peak;
}

uint64_t mesh::getPeakBytes(Region &region,
                            function_ref<uint64_t(Operation *)> getCalleePeak) {
  uint64_t peak = 0;
  for (Block &block : region)
    peak = std::max(peak, getBlockPeak(block, getCalleePeak));
  return peak;
}
