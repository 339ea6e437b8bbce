// The solver behind every plan; see lib/Solver/BudgetedProblem.h.

#ifndef MESHIR_LIB_CAPI_SOLVER_H
#define MESHIR_LIB_CAPI_SOLVER_H

#include "mlir-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const double *data;
  size_t size;
} MeshirTable;

/// `costs` and `bytes` are places in the list of tables.
typedef struct {
  size_t costs, bytes;
  int64_t begin, end;
} MeshirVariable;

typedef struct {
  size_t row, column, costs;
} MeshirEdge;

typedef struct {
  const MeshirTable *tables;
  const MeshirVariable *variables;
  const MeshirEdge *edges;
  size_t numTables, numVariables, numEdges;
  double limit;
} MeshirBudgetedProblem;

/// Searches for at most `seconds`, and writes a label for each variable. Every
/// place must exist, and every table have the size that its use implies.
MLIR_CAPI_EXPORTED void meshirSolveBudgeted(MeshirBudgetedProblem problem,
                                            double seconds, unsigned *labels,
                                            double *cost, double *peak);

#ifdef __cplusplus
}
#endif

#endif // MESHIR_LIB_CAPI_SOLVER_H
