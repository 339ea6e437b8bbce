#include "lib/Rules/Loops.h"

#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::mesh;

void mesh::addLoops(FactorRule &rule, ArrayRef<AffineMap> operandMaps,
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
