#include "python/bindings/Module.h"

void meshir::bindAnalysis(nanobind::module_ &) {}
