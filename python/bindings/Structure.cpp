#include "lib/CAPI/Structure.h"
#include "mlir/Bindings/Python/NanobindAdaptors.h"
#include "python/bindings/Module.h"

#include <vector>

namespace nb = nanobind;
using namespace nb::literals;

using Sizes = std::vector<int64_t>;

static std::optional<std::pair<Sizes, Sizes>> getUnitDims(const Sizes &pre,
                                                          const Sizes &post) {
  auto collect = [](bool isInserted, int64_t dim, void *data) {
    auto &[deleted, inserted] = *static_cast<std::pair<Sizes, Sizes> *>(data);
    (isInserted ? inserted : deleted).push_back(dim);
  };
  std::pair<Sizes, Sizes> dims;
  if (!meshirGetInsertedOrDeletedUnitDims(
          static_cast<intptr_t>(pre.size()), pre.data(),
          static_cast<intptr_t>(post.size()), post.data(), collect, &dims))
    return std::nullopt;
  return dims;
}

/// Upstream's caster would turn a null op into a `None` that it does not own.
static std::optional<MlirOperation> getCallee(MlirOperation op) {
  MlirOperation callee = meshirGetCallee(op);
  return mlirOperationIsNull(callee) ? std::nullopt : std::optional(callee);
}

static nb::bytes getElementBytes(MlirAttribute elements) {
  MlirStringRef bytes = meshirGetElementBytes(elements);
  return nb::bytes(bytes.data, bytes.length);
}

void meshir::bindStructure(nb::module_ &m) {
  m.def("get_callee", getCallee, "op"_a, nb::keep_alive<0, 1>(),
        "What the op calls, or None.");
  m.def("get_element_bytes", getElementBytes, "elements"_a,
        "A copy of the data of a dense attribute or resource.");
  m.def("is_loop", meshirIsLoop, "op"_a);
  m.def("get_unit_dims", getUnitDims, "pre"_a, "post"_a,
        "The deleted and the inserted dimensions, or None.");
}
