#include "python/bindings/Module.h"

void meshir::bindRuntime(nanobind::module_ &) {}
