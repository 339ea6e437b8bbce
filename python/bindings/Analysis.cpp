#include "lib/CAPI/Cost.h"
#include "mlir/Bindings/Python/NanobindAdaptors.h"
#include "python/bindings/Module.h"

#include <stdexcept>
#include <vector>

namespace nb = nanobind;
using namespace nb::literals;

using Collectives =
    std::vector<std::tuple<MlirOperation, uint64_t, std::optional<uint64_t>>>;

static nb::tuple getCost(MlirOperation function) {
  auto collect = [](MlirOperation op, uint64_t bytes, const uint64_t *trips,
                    void *list) {
    static_cast<Collectives *>(list)->emplace_back(
        op, bytes, trips ? std::optional(*trips) : std::nullopt);
  };
  MeshirCost cost;
  Collectives collectives;
  if (mlirLogicalResultIsFailure(
          meshirGetCost(function, &cost, collect, &collectives)))
    throw std::runtime_error("the cost analysis failed");
  return nb::make_tuple(cost.bytes, cost.flops, cost.otherFlops, cost.peakBytes,
                        collectives);
}

void meshir::bindAnalysis(nb::module_ &m) {
  m.def("get_cost", getCost, "function"_a,
        "Bytes, FLOPs, other FLOPs, peak bytes and a list of (collective, "
        "bytes, trips). The ops are valid only while the module is.");
}
