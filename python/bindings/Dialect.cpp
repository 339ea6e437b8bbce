#include "python/bindings/Module.h"

void meshir::bindDialect(nanobind::module_ &) {}
