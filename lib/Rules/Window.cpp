#include "lib/Rules/Window.h"

using namespace mlir;
using namespace mlir::mesh;

Window mesh::getWindow(const FactorRule &rule, ArrayRef<AxisList> factorAxes,
                       const MeshContext &mesh, unsigned port, unsigned dim) {
  const TensorMap &tensor = rule.getPort(port);
  const DimMap &map = tensor.dims[dim];
  int64_t size = tensor.type.getDimSize(dim);
  Window window{{}, map.scale, {}};
  for (unsigned factor : map.factors)
    llvm::append_range(window.axes, factorAxes[factor]);
  if (window.axes.empty())
    return {{}, size, {}};

  for (unsigned factor : map.factors)
    window.length *= getShardSize(rule.factors[factor].size,
                                  mesh.getNumDevices(factorAxes[factor]));
  int64_t devices = mesh.getNumDevices(window.axes);
  bool isMirrored = map.order == Order::Descending;
  int64_t span = map.factors.size() == 1 && map.scale == 1 && !isMirrored
                     ? rule.factors[map.factors[0]].size
                     : window.length * devices;
  auto [from, to] =
      rule.isResult(port) ? std::pair(span, size) : std::pair(size, span);
  // Mirrored, the padding comes first.
  window.rechunk = Rechunk::between(
      devices, from, to, isMirrored ? size - span : map.offset, map.order);
  return window;
}

AxisSet mesh::getReductionAxes(const FactorRule &rule,
                               ArrayRef<AxisList> factorAxes) {
  AxisSet reduced = 0;
  for (auto [factor, axes] : llvm::zip_equal(rule.factors, factorAxes))
    if (factor.kind == Factor::Reduction)
      reduced |= toAxisSet(axes);
  return reduced;
}
