#include "lib/Rules/FactorRule.h"

using namespace mlir;
using namespace mlir::mesh;

#include "lib/Rules/FactorRuleInterface.cpp.inc"

void TensorMap::bind(ArrayRef<unsigned> factors) {
  for (auto [dim, factor] : llvm::zip_equal(dims, factors))
    dim.factors = {factor};
}

FactorRule::FactorRule(TypeRange operandTypes, TypeRange resultTypes) {
  for (Type type : operandTypes)
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      operands.emplace_back(tensor);
  for (Type type : resultTypes)
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      results.emplace_back(tensor);
}

unsigned FactorRule::addFactor(int64_t size, Factor::Kind kind) {
  factors.push_back({size, size > 0 ? kind : Factor::Whole});
  return factors.size() - 1;
}

void FactorRule::shareDim(unsigned dim) {
  auto tensors = llvm::concat<TensorMap>(operands, results);
  int64_t size = getPort(0).type.getDimSize(dim);
  if (llvm::any_of(tensors, [&](const TensorMap &tensor) {
        return tensor.type.getDimSize(dim) != size;
      }))
    return;
  unsigned factor = addFactor(size);
  for (TensorMap &tensor : tensors)
    tensor.dims[dim].factors = {factor};
}

void FactorRule::shareAllDims() {
  if (getNumPorts() == 0)
    return;
  for (unsigned dim : llvm::seq(getPort(0).dims.size()))
    shareDim(dim);
}

template <typename Range>
static void profileList(llvm::FoldingSetNodeID &id, const Range &list) {
  id.AddInteger(list.size());
  for (auto element : list)
    id.AddInteger(element);
}

void FactorRule::profile(llvm::FoldingSetNodeID &id) const {
  id.AddInteger(factors.size());
  for (const Factor &factor : factors) {
    id.AddInteger(factor.size);
    id.AddInteger(static_cast<int>(factor.kind));
    id.AddBoolean(factor.evenOnly);
    id.AddBoolean(factor.pinned.has_value());
    if (factor.pinned)
      profileList(id, *factor.pinned);
  }
  id.AddInteger(operands.size());
  id.AddInteger(results.size());
  for (unsigned port : llvm::seq(getNumPorts())) {
    const TensorMap &tensor = getPort(port);
    id.AddPointer(tensor.type.getAsOpaquePointer());
    id.AddInteger(static_cast<int>(tensor.role));
    id.AddInteger(static_cast<int>(tensor.reduction));
    profileList(id, tensor.pinnedPartial);
    for (const DimMap &dim : tensor.dims) {
      profileList(id, dim.factors);
      id.AddInteger(dim.scale);
      id.AddInteger(dim.offset);
      id.AddInteger(static_cast<int>(dim.order));
    }
  }
  for (const auto &set : linearIn)
    profileList(id, set);
  id.AddInteger(llvm::bit_cast<uint64_t>(flops));
}
