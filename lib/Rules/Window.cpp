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
  window.length = window.length / map.divisor + map.halo;
  int64_t devices = mesh.getNumDevices(window.axes);
  int64_t shard = getShardSize(size, devices);
  // The elements of all windows, without the padding where that comes last.
  bool isMirrored = map.order == Order::Descending;
  int64_t span =
      map.factors.size() == 1 && !isMirrored
          ? llvm::divideCeilSigned(
                rule.factors[map.factors[0]].size * map.scale, map.divisor) +
                map.halo
          : window.length * devices;
  if (rule.isResult(port))
    window.rechunk = {devices, span, window.length, size, shard};
  else
    window.rechunk = {
        devices,   size,          shard,
        span,      window.length, isMirrored ? size - span : map.offset,
        map.order, map.halo,      map.stride};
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
