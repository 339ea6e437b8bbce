#include "dialect/mesh/Checks.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::mesh;

static SmallVector<int64_t> getFree(int64_t rank, ArrayRef<int64_t> batch,
                                    ArrayRef<int64_t> contracting) {
  return llvm::filter_to_vector(llvm::seq(rank), [&](int64_t dim) {
    return !llvm::is_contained(batch, dim) &&
           !llvm::is_contained(contracting, dim);
  });
}

SmallVector<int64_t> MatmulOp::getLhsFree() {
  return getFree(getLhs().getType().getRank(), getLhsBatch(),
                 getLhsContracting());
}

SmallVector<int64_t> MatmulOp::getRhsFree() {
  return getFree(getRhs().getType().getRank(), getRhsBatch(),
                 getRhsContracting());
}

SmallVector<AffineMap> MatmulOp::getIndexingMapsArray() {
  unsigned rank = getType().getRank();
  // The loop of each dimension of the product, and then of each contraction.
  auto loops =
      llvm::to_vector(llvm::seq<unsigned>(rank + getLhsContracting().size()));
  for (auto [loop, dim] : llvm::enumerate(getPermutation()))
    loops[dim] = loop;

  SmallVector<unsigned> lhs(getLhs().getType().getRank()),
      rhs(getRhs().getType().getRank());
  const unsigned *next = loops.begin();
  auto bindPairs = [&](ArrayRef<int64_t> lhsDims, ArrayRef<int64_t> rhsDims) {
    for (auto [lhsDim, rhsDim] : llvm::zip_equal(lhsDims, rhsDims))
      lhs[lhsDim] = rhs[rhsDim] = *next++;
  };
  bindPairs(getLhsBatch(), getRhsBatch());
  for (int64_t dim : getLhsFree())
    lhs[dim] = *next++;
  for (int64_t dim : getRhsFree())
    rhs[dim] = *next++;
  bindPairs(getLhsContracting(), getRhsContracting());

  auto getMap = [&](ArrayRef<unsigned> targets) {
    return AffineMap::getMultiDimMapWithTargets(loops.size(), targets,
                                                getContext());
  };
  return {getMap(lhs), getMap(rhs), getMap(llvm::to_vector(llvm::seq(rank)))};
}

static bool areDistinctDims(ArrayRef<int64_t> first, ArrayRef<int64_t> second,
                            int64_t rank) {
  llvm::SmallBitVector seen(rank);
  for (int64_t dim : llvm::concat<const int64_t>(first, second)) {
    if (dim < 0 || dim >= rank || seen.test(dim))
      return false;
    seen.set(dim);
  }
  return true;
}

static LogicalResult verifyDims(MatmulOp op, StringRef side,
                                RankedTensorType type, ArrayRef<int64_t> batch,
                                ArrayRef<int64_t> contracting) {
  if (areDistinctDims(batch, contracting, type.getRank()))
    return success();
  return op.emitOpError() << "batch [" << batch << "] and contracting ["
                          << contracting << "] must be distinct dimensions of "
                          << side << ", which has rank " << type.getRank();
}

/// Dimensions that share a loop must have the same size, where that is known.
static LogicalResult verifySizes(MatmulOp op) {
  constexpr StringLiteral names[] = {"lhs", "rhs", "acc"};
  struct Source {
    int64_t size = ShapedType::kDynamic;
    StringRef name;
    unsigned dim = 0;
  };
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<Source> sources(maps.front().getNumDims());
  for (auto [name, map, type] :
       llvm::zip_equal(names, maps, op->getOperandTypes())) {
    for (auto [dim, size] :
         llvm::enumerate(cast<ShapedType>(type).getShape())) {
      Source &source = sources[map.getDimPosition(dim)];
      if (ShapedType::isDynamic(source.size))
        source = {size, name, static_cast<unsigned>(dim)};
      else if (ShapedType::isStatic(size) && size != source.size)
        return op.emitOpError()
               << "dimension " << dim << " of " << name << " has size " << size
               << ", but must match dimension " << source.dim << " of "
               << source.name << ", which has size " << source.size;
    }
  }
  return success();
}

LogicalResult MatmulOp::verify() {
  if (failed(verifyTensorLimits(*this)))
    return failure();
  if (failed(verifyDims(*this, "lhs", getLhs().getType(), getLhsBatch(),
                        getLhsContracting())) || // C1
      failed(verifyDims(*this, "rhs", getRhs().getType(), getRhsBatch(),
                        getRhsContracting())))
    return failure();
  if (getLhsBatch().size() != getRhsBatch().size() || // C2
      getLhsContracting().size() != getRhsContracting().size())
    return emitOpError("must list as many batch and contracting dimensions of "
                       "lhs as of rhs");

  auto rank = static_cast<int64_t>(getLhsBatch().size() + getLhsFree().size() +
                                   getRhsFree().size());
  if (getType().getRank() != rank) // C4
    return emitOpError() << "the product has rank " << rank
                         << ", but acc has rank " << getType().getRank();
  ArrayRef<int64_t> permutation = getPermutation();
  if (!permutation.empty() && // C3
      (static_cast<int64_t>(permutation.size()) != rank ||
       !areDistinctDims(permutation, {}, rank)))
    return emitOpError() << "[" << permutation << "] is not a permutation of "
                         << rank << " dimensions";
  return verifySizes(*this); // C2, C4
}

OpFoldResult WrapIndexOp::fold(FoldAdaptor adaptor) {
  auto index = dyn_cast_if_present<IntegerAttr>(adaptor.getIndex());
  auto size = dyn_cast_if_present<IntegerAttr>(adaptor.getSize());
  if (!index || !size || size.getInt() <= 0 ||
      index.getInt() >= size.getInt() || index.getInt() < -size.getInt())
    return {};
  return IntegerAttr::get(getType(), llvm::mod(index.getInt(), size.getInt()));
}
