#include "python/bindings/Module.h"

NB_MODULE(_meshir, m) {
  meshir::bindDialect(m);
  meshir::bindAnalysis(m);
  meshir::bindRuntime(m);
}
