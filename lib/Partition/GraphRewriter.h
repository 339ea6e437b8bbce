#ifndef MESHIR_LIB_PARTITION_GRAPHREWRITER_H
#define MESHIR_LIB_PARTITION_GRAPHREWRITER_H

#include "lib/Graph/Graph.h"

namespace mlir::mesh {

/// Makes the ops of `graph` follow their strategies, and moves data along the
/// edges that need it. Function types, manual regions and annotations are left
/// to the caller. Fails at each collective that the graph does not allow.
LogicalResult rewriteGraph(Graph &graph);

} // namespace mlir::mesh

#endif // MESHIR_LIB_PARTITION_GRAPHREWRITER_H
