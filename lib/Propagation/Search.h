#ifndef MESHIR_LIB_PROPAGATION_SEARCH_H
#define MESHIR_LIB_PROPAGATION_SEARCH_H

#include "lib/Graph/Graph.h"

namespace mlir::mesh {

/// Changes strategies, many at a time, for as long as that lowers the cost.
/// Returns the cost.
double improveGlobally(Graph &graph);

} // namespace mlir::mesh

#endif // MESHIR_LIB_PROPAGATION_SEARCH_H
