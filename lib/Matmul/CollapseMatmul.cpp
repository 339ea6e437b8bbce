// Contractions as matrix products.
//
// Each dimension belongs to a loop, and each loop to one of four groups: batch,
// M, N or K. Collapsing a group needs its loops adjacent and in one order in
// all tensors that have them. A tensor where they are not is transposed.

#include "lib/Matmul/CollapseMatmul.h"

#include "dialect/mesh/MeshOps.h"
#include "lib/Matmul/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

#include <array>

namespace mlir::mesh {
#define GEN_PASS_DEF_COLLAPSEMATMULPASS
#include "lib/Matmul/Passes.h.inc"
} // namespace mlir::mesh

using namespace mlir;
using namespace mlir::mesh;

namespace {

using Loops = SmallVector<int64_t>;
enum Group { Batch, M, N, K };
enum Role { Lhs, Rhs, Acc };
constexpr Group kGroupsOf[3][2] = {{M, K}, {K, N}, {M, N}};

/// The order of the loops within each group. Loops of size 1 are left out.
using Orders = std::array<Loops, 4>;

/// How a tensor becomes a matrix.
struct Arrangement {
  /// The groups of the collapsed dimensions.
  SmallVector<Group, 3> groups;
  /// The loops of the dimensions after the transpose, if there is one.
  Loops loops;
};

class Collapser {
public:
  Collapser(RewriterBase &rewriter, MatmulOp op);
  Value collapse();

private:
  Loops getLoops(Role role, Group group) const;
  Arrangement arrange(Role role) const;
  void chooseOrders();
  void measureLoops();
  OpFoldResult getSize(Group group);
  using Reassociation = SmallVector<ReassociationIndices>;
  /// From the tensor, and from the matrix, to the groups that have loops.
  std::pair<Reassociation, Reassociation>
  getReassociations(const Arrangement &arrangement) const;

  Value cast(Value value, ArrayRef<int64_t> shape);
  Value transpose(Value value, const Loops &from, const Loops &to);
  Value expand(Value value, const Reassociation &reassociation,
               ArrayRef<OpFoldResult> sizes);
  Value toMatrix(Role role, const Arrangement &arrangement);
  Value fromMatrix(Value matrix, const Arrangement &arrangement);

  RewriterBase &rewriter;
  MatmulOp op;
  Location loc;
  /// The loop of each dimension.
  std::array<Loops, 3> loopsOf;
  /// By loop.
  SmallVector<Group> groupOf;
  SmallVector<int64_t> sizeOf;
  SmallVector<OpFoldResult> extentOf;
  Orders orders;
};

} // namespace

static RankedTensorType getType(Value value) {
  return cast<RankedTensorType>(value.getType());
}

static bool isCollapsed(MatmulOp op) {
  size_t batch = op.getLhsBatch().size();
  return batch <= 1 && op.getLhsContracting().size() == 1 &&
         op.getLhsFree().size() == 1 && op.getRhsFree().size() == 1 &&
         op.getPermutation().empty() &&
         (!batch || (op.getLhsBatch()[0] == 0 && op.getRhsBatch()[0] == 0));
}

/// The scalar or constant that fills all of `value`, if that is known.
static OpFoldResult getSplat(Value value) {
  if (auto fill = value.getDefiningOp<linalg::FillOp>())
    if (fill.value().getType() == getType(value).getElementType())
      return fill.value();
  if (SplatElementsAttr splat; matchPattern(value, m_Constant(&splat)))
    return splat.getSplatValue<Attribute>();
  return {};
}

Collapser::Collapser(RewriterBase &rewriter, MatmulOp op)
    : rewriter(rewriter), op(op), loc(op.getLoc()) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  sizeOf.assign(maps[0].getNumDims(), ShapedType::kDynamic);
  for (auto [map, loops, operand] :
       llvm::zip_equal(maps, loopsOf, op->getOperands())) {
    for (auto [dim, size] : llvm::enumerate(getType(operand).getShape())) {
      loops.push_back(map.getDimPosition(dim));
      if (ShapedType::isStatic(size))
        sizeOf[loops.back()] = size;
    }
  }
  for (int64_t loop : llvm::seq<int64_t>(sizeOf.size())) {
    auto isIn = [&](Role role) {
      return llvm::is_contained(loopsOf[role], loop);
    };
    groupOf.push_back(!isIn(Acc) ? K : !isIn(Rhs) ? M : !isIn(Lhs) ? N : Batch);
  }
}

Loops Collapser::getLoops(Role role, Group group) const {
  return llvm::filter_to_vector(loopsOf[role], [&](int64_t loop) {
    return groupOf[loop] == group && sizeOf[loop] != 1;
  });
}

template <typename T>
static SmallVector<T> pick(const SmallVector<T> &byLoop, const Loops &loops) {
  return llvm::map_to_vector(loops, [&](int64_t loop) { return byLoop[loop]; });
}

Arrangement Collapser::arrange(Role role) const {
  Loops actual = loopsOf[role], units = actual;
  llvm::erase_if(actual, [&](int64_t loop) { return sizeOf[loop] == 1; });
  llvm::erase_if(units, [&](int64_t loop) { return sizeOf[loop] != 1; });
  Group outer = kGroupsOf[role][0], inner = kGroupsOf[role][1];
  // A transpose keeps the innermost group innermost, where it can.
  if (!orders[inner].empty() && groupOf[actual.back()] == outer)
    std::swap(outer, inner);

  Arrangement result = {{outer, inner}, loopsOf[role]};
  if (!orders[Batch].empty())
    result.groups.insert(result.groups.begin(), Batch);
  Loops wanted;
  for (Group group : result.groups)
    wanted.append(orders[group]);
  if (wanted != actual) {
    result.loops = units;
    result.loops.append(wanted);
  }
  return result;
}

void Collapser::chooseOrders() {
  Orders best;
  std::pair<int, double> leastCost = {INT_MAX, 0};
  auto consider = [&] {
    std::pair<int, double> cost;
    for (Role role : {Lhs, Rhs, Acc}) {
      if (arrange(role).loops == loopsOf[role])
        continue;
      // An accumulator is transposed on the way in and on the way out.
      int transposes = 1 + (role == Acc && !getSplat(op.getAcc()));
      double elements = transposes;
      for (int64_t size : pick(sizeOf, loopsOf[role]))
        elements *= ShapedType::isStatic(size) ? size : 64;
      cost = {cost.first + transposes, cost.second + elements};
    }
    if (cost < leastCost)
      std::tie(leastCost, best) = {cost, orders};
  };
  // An order that no tensor has would save no transpose.
  for (Role batch : {Acc, Lhs, Rhs})
    for (Role m : {Acc, Lhs})
      for (Role n : {Acc, Rhs})
        for (Role k : {Lhs, Rhs}) {
          orders = {getLoops(batch, Batch), getLoops(m, M), getLoops(n, N),
                    getLoops(k, K)};
          consider();
        }
  orders = best;
}

void Collapser::measureLoops() {
  extentOf.resize(sizeOf.size());
  for (auto [loops, operand] : llvm::zip_equal(loopsOf, op->getOperands())) {
    for (auto [dim, loop] : llvm::enumerate(loops)) {
      if (ShapedType::isStatic(sizeOf[loop])) {
        extentOf[loop] = rewriter.getIndexAttr(sizeOf[loop]);
        continue;
      }
      Value size = tensor::DimOp::create(rewriter, loc, operand, dim);
      if (!extentOf[loop]) {
        extentOf[loop] = size;
      } else if (orders[groupOf[loop]].size() > 1) {
        // Once they are collapsed, 2x3 would pass for 3x2.
        Value agree =
            arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::eq, size,
                                  llvm::cast<Value>(extentOf[loop]));
        cf::AssertOp::create(rewriter, loc, agree,
                             "paired dimensions of a matmul differ in size");
      }
    }
  }
}

OpFoldResult Collapser::getSize(Group group) {
  int64_t known = 1;
  Value size;
  auto multiply = [&](Value factor) {
    size =
        size ? rewriter.createOrFold<arith::MulIOp>(loc, size, factor) : factor;
  };
  for (int64_t loop : orders[group])
    if (auto dynamic = dyn_cast<Value>(extentOf[loop]))
      multiply(dynamic);
    else
      known *= sizeOf[loop];
  if (!size)
    return rewriter.getIndexAttr(known);
  if (known != 1)
    multiply(arith::ConstantIndexOp::create(rewriter, loc, known));
  return size;
}

/// Groups neighbours that have equal keys. Those with no key join any group.
static SmallVector<ReassociationIndices>
groupNeighbours(ArrayRef<std::optional<Group>> keys) {
  SmallVector<ReassociationIndices> groups(1);
  std::optional<Group> current;
  for (auto [dim, key] : llvm::enumerate(keys)) {
    if (key && current && key != current)
      groups.emplace_back();
    current = key ? key : current;
    groups.back().push_back(dim);
  }
  return current ? groups : SmallVector<ReassociationIndices>();
}

std::pair<Collapser::Reassociation, Collapser::Reassociation>
Collapser::getReassociations(const Arrangement &arrangement) const {
  SmallVector<std::optional<Group>> ofTensor, ofMatrix;
  for (int64_t loop : arrangement.loops)
    ofTensor.push_back(sizeOf[loop] == 1 ? std::nullopt
                                         : std::optional(groupOf[loop]));
  for (Group group : arrangement.groups)
    ofMatrix.push_back(orders[group].empty() ? std::nullopt
                                             : std::optional(group));
  return {groupNeighbours(ofTensor), groupNeighbours(ofMatrix)};
}

Value Collapser::cast(Value value, ArrayRef<int64_t> shape) {
  if (getType(value).getShape() == shape)
    return value;
  return tensor::CastOp::create(rewriter, loc, getType(value).clone(shape),
                                value);
}

Value Collapser::transpose(Value value, const Loops &from, const Loops &to) {
  if (from == to)
    return value;
  Loops permutation;
  for (int64_t loop : to)
    permutation.push_back(llvm::find(from, loop) - from.begin());
  Value init = tensor::EmptyOp::create(rewriter, loc, pick(extentOf, to),
                                       getType(value).getElementType());
  return linalg::TransposeOp::create(rewriter, loc, value, init, permutation)
      ->getResult(0);
}

static Value merge(OpBuilder &builder, Location loc, Value value,
                   ArrayRef<ReassociationIndices> reassociation) {
  if (getType(value).getRank() == int64_t(reassociation.size()))
    return value;
  return tensor::CollapseShapeOp::create(builder, loc, value, reassociation);
}

Value Collapser::expand(Value value, const Reassociation &reassociation,
                        ArrayRef<OpFoldResult> sizes) {
  if (sizes.size() == reassociation.size())
    return value;
  Type type = getType(value).clone(decomposeMixedValues(sizes).first);
  return tensor::ExpandShapeOp::create(rewriter, loc, type, value,
                                       reassociation, sizes);
}

Value Collapser::toMatrix(Role role, const Arrangement &arrangement) {
  Value value = op->getOperand(role);
  Type element = getType(value).getElementType();
  auto getSizes = [&] {
    return llvm::map_to_vector(arrangement.groups,
                               [&](Group group) { return getSize(group); });
  };
  if (OpFoldResult splat = role == Acc ? getSplat(value) : OpFoldResult()) {
    Value scalar = dyn_cast<Value>(splat);
    if (!scalar)
      scalar = arith::ConstantOp::create(
          rewriter, loc, llvm::cast<TypedAttr>(llvm::cast<Attribute>(splat)));
    Value init = tensor::EmptyOp::create(rewriter, loc, getSizes(), element);
    return linalg::FillOp::create(rewriter, loc, scalar, init)->getResult(0);
  }
  value = cast(value, pick(sizeOf, loopsOf[role]));
  value = transpose(value, loopsOf[role], arrangement.loops);
  auto [merged, padded] = getReassociations(arrangement);
  value = merge(rewriter, loc, value, merged);
  return padded.size() == arrangement.groups.size()
             ? value
             : expand(value, padded, getSizes());
}

Value Collapser::fromMatrix(Value matrix, const Arrangement &arrangement) {
  auto [merged, padded] = getReassociations(arrangement);
  Value value = expand(merge(rewriter, loc, matrix, padded), merged,
                       pick(extentOf, arrangement.loops));
  value = transpose(value, arrangement.loops, loopsOf[Acc]);
  if (value.getType() == op.getType())
    return value;
  return tensor::CastOp::create(rewriter, loc, op.getType(), value);
}

Value Collapser::collapse() {
  if (llvm::is_contained(sizeOf, 0))
    return op.getAcc();
  chooseOrders();
  measureLoops();
  Arrangement result = arrange(Acc);
  SmallVector<Value, 2> operands;
  SmallVector<int64_t, 2> contracting;
  for (Role role : {Lhs, Rhs}) {
    Arrangement arrangement = arrange(role);
    operands.push_back(toMatrix(role, arrangement));
    contracting.push_back(llvm::find(arrangement.groups, K) -
                          arrangement.groups.begin());
  }
  // Swapping the operands transposes the product.
  bool swaps = result.groups.back() == M;
  Loops batch(result.groups.size() - 2, 0);
  Value acc = toMatrix(Acc, result);
  auto product = MatmulOp::create(
      rewriter, loc, acc.getType(), operands[swaps], operands[!swaps], acc,
      batch, batch, contracting[swaps], contracting[!swaps], Loops());
  product->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return fromMatrix(product, result);
}

void mesh::collapseMatmuls(Operation *root) {
  root->getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect,
                    linalg::LinalgDialect, MeshDialect,
                    tensor::TensorDialect>();
  IRRewriter rewriter(root->getContext());
  root->walk([&](Operation *op) { raiseContraction(rewriter, op); });
  root->walk([&](MatmulOp op) {
    if (isCollapsed(op))
      return;
    rewriter.setInsertionPoint(op);
    rewriter.replaceOp(op, Collapser(rewriter, op).collapse());
  });
}

namespace {

struct CollapseMatmulPass final
    : mesh::impl::CollapseMatmulPassBase<CollapseMatmulPass> {
  void runOnOperation() override { collapseMatmuls(getOperation()); }
};

} // namespace
