// Upstream's bindings import this module by its name and give it the registry
// of every context.

#include "lib/CAPI/Registration.h"
#include "mlir/Bindings/Python/Nanobind.h"
#include "mlir/Bindings/Python/NanobindAdaptors.h"

NB_MODULE(_site_initialize_0, m) {
  meshirRegisterPasses();
  m.def("register_dialects", &meshirRegisterDialects);
}
