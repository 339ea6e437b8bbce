// Rules for ops that regroup dimensions.

#include "dialect/mesh/UnitDims.h"
#include "lib/Rules/BuiltinRules.h"

#include <numeric>

using namespace mlir;
using namespace mlir::mesh;

/// If the reshape only inserts or deletes unit dimensions, pairs up the others.
static bool bindUnitReshape(FactorRule &rule) {
  TensorMap &source = rule.operands[0], &result = rule.results[0];
  std::optional<ShapeEqualityDescriptor> descriptor =
      getInsertedOrDeletedUnitDims(source.type.getShape(),
                                   result.type.getShape());
  if (!descriptor)
    return false;
  int64_t to = 0;
  for (int64_t from : llvm::seq(source.type.getRank())) {
    if (llvm::is_contained(descriptor->deletedDimensions, from))
      continue;
    while (llvm::is_contained(descriptor->insertedDimensions, to))
      ++to;
    source.dims[from].factors = result.dims[to++].factors = {
        rule.addFactor(source.type.getDimSize(from))};
  }
  return true;
}

/// Each expanded dimension is a factor of the dimension that it is part of.
static void bindGroups(FactorRule &rule, TensorMap &collapsed,
                       TensorMap &expanded,
                       ArrayRef<ReassociationIndices> groups) {
  if (bindUnitReshape(rule))
    return;
  for (auto [dim, group] : llvm::enumerate(groups)) {
    int64_t size = collapsed.type.getDimSize(dim);
    if (size <= 0)
      continue;
    for (int64_t part : group) {
      int64_t partSize = expanded.type.getDimSize(part);
      if (partSize == 1 && (size != 1 || part != group.front()))
        continue;
      unsigned factor = rule.addFactor(partSize);
      expanded.dims[part].factors = {factor};
      collapsed.dims[dim].factors.push_back(factor);
    }
  }
}

void mesh::populateRule(FactorRule &rule, tensor::CollapseShapeOp op) {
  bindGroups(rule, rule.results[0], rule.operands[0],
             op.getReassociationIndices());
}

void mesh::populateRule(FactorRule &rule, tensor::ExpandShapeOp op) {
  bindGroups(rule, rule.operands[0], rule.results[0],
             op.getReassociationIndices());
}

/// Two dimensions that start at the same stride share their greatest common
/// divisor as a leading factor.
void mesh::populateRule(FactorRule &rule, tensor::ReshapeOp op) {
  auto isKnown = [](TensorType type) {
    return type.hasStaticShape() && type.getNumElements() != 0;
  };
  if (!isKnown(op.getSource().getType()) || !isKnown(op.getType()) ||
      bindUnitReshape(rule))
    return;
  TensorMap &source = rule.operands[0], &result = rule.results[0];
  ArrayRef<int64_t> from = source.type.getShape(), to = result.type.getShape();
  int64_t fromOuter = 1, toOuter = 1;
  for (size_t i = 0, j = 0; i < from.size() && j < to.size();) {
    int64_t common = std::gcd(from[i], to[j]);
    if (fromOuter == toOuter && common > 1) {
      unsigned factor = rule.addFactor(common);
      source.dims[i] = {{factor}, from[i] / common};
      result.dims[j] = {{factor}, to[j] / common};
    }
    if (from[i] == 1 || (to[j] != 1 && fromOuter <= toOuter))
      fromOuter *= from[i++];
    else
      toOuter *= to[j++];
  }
}
