// `vector.contract` as a matrix product, which is all that a matrix unit takes.

#include "lib/Matmul/CollapseMatmul.h"
#include "lib/Matmul/LoopGroups.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::matmul;

namespace {
class VectorCollapser : LoopGroups {
public:
  VectorCollapser(OpBuilder &builder, vector::ContractionOp op)
      : LoopGroups(op.getIndexingMapsArray(), op->getOperandTypes()),
        builder(builder), op(op), loc(op.getLoc()) {}

  bool isCollapsed() const;
  Value collapse();

private:
  Value reshape(Value value, ArrayRef<int64_t> shape);
  Value transpose(Value value, const Loops &from, const Loops &to);
  Value toMatrix(Role role, const Arrangement &arrangement);

  OpBuilder &builder;
  vector::ContractionOp op;
  Location loc;
};
} // namespace

bool VectorCollapser::isCollapsed() const {
  auto count = [&](Group group) { return llvm::count(groupOf, group); };
  auto leadsWithBatch = [&](const Loops &loops) {
    return groupOf[loops.front()] == Batch;
  };
  return count(M) == 1 && count(N) == 1 && count(K) == 1 &&
         (count(Batch) == 0 ||
          (count(Batch) == 1 && llvm::all_of(loopsOf, leadsWithBatch)));
}

Value VectorCollapser::reshape(Value value, ArrayRef<int64_t> shape) {
  auto type = VectorType::get(shape, getElementTypeOrSelf(value));
  if (!isa<VectorType>(value.getType()))
    return builder.createOrFold<vector::BroadcastOp>(loc, type, value);
  return builder.createOrFold<vector::ShapeCastOp>(loc, type, value);
}

Value VectorCollapser::transpose(Value value, const Loops &from,
                                 const Loops &to) {
  return from == to ? value
                    : builder.createOrFold<vector::TransposeOp>(
                          loc, value, getPermutation(from, to));
}

Value VectorCollapser::toMatrix(Role role, const Arrangement &arrangement) {
  auto shape = llvm::map_to_vector(arrangement.groups, [&](Group group) {
    return llvm::product_of(pick(sizeOf, orders[group]));
  });
  return reshape(
      transpose(op->getOperand(role), loopsOf[role], arrangement.loops), shape);
}

Value VectorCollapser::collapse() {
  SplatElementsAttr splat;
  chooseOrders(/*isAccSplat=*/matchPattern(op.getAcc(), m_Constant(&splat)));

  // The new loops are the groups, in their order.
  Group first = orders[Batch].empty() ? M : Batch;
  SmallVector<vector::IteratorType> iterators(K - first,
                                              vector::IteratorType::parallel);
  iterators.push_back(vector::IteratorType::reduction);
  SmallVector<Value, 3> matrices;
  SmallVector<AffineExpr, 3> indices[3];
  for (Role role : {Lhs, Rhs, Acc}) {
    Arrangement arrangement = arrange(role);
    matrices.push_back(toMatrix(role, arrangement));
    for (Group group : arrangement.groups)
      indices[role].push_back(builder.getAffineDimExpr(group - first));
  }
  auto product = vector::ContractionOp::create(
      builder, loc, matrices[Lhs], matrices[Rhs], matrices[Acc],
      ArrayRef<ArrayRef<AffineExpr>>{indices[Lhs], indices[Rhs], indices[Acc]},
      iterators);
  product.setKind(op.getKind());
  product->setDiscardableAttrs(op->getDiscardableAttrDictionary());

  if (!isa<VectorType>(op.getType()))
    return vector::ExtractOp::create(builder, loc, product,
                                     ArrayRef<int64_t>{0, 0});
  Loops loops = arrange(Acc).loops;
  return transpose(reshape(product, pick(sizeOf, loops)), loops, loopsOf[Acc]);
}

static bool isMatrixProduct(vector::ContractionOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return llvm::all_of(llvm::seq(maps[0].getNumDims()), [&](unsigned loop) {
    return llvm::count_if(maps, [&](AffineMap map) {
             return map.isFunctionOfDim(loop);
           }) > 1;
  });
}

void mesh::collapseVectorContraction(RewriterBase &rewriter, Operation *op) {
  auto contraction = dyn_cast<vector::ContractionOp>(op);
  if (!contraction || isa<vector::MaskOp>(op->getParentOp()) ||
      contraction.getLhsType().isScalable() ||
      contraction.getRhsType().isScalable() || !isMatrixProduct(contraction))
    return;
  rewriter.setInsertionPoint(op);
  VectorCollapser collapser(rewriter, contraction);
  if (!collapser.isCollapsed())
    rewriter.replaceOp(op, collapser.collapse());
}
