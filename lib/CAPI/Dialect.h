#ifndef MESHIR_LIB_CAPI_DIALECT_H
#define MESHIR_LIB_CAPI_DIALECT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// A function that makes an attribute emits an error at `loc` and returns null
// if its arguments are invalid. Enumerations go by their names in the IR.

typedef struct {
  const int16_t *data;
  size_t size;
} MeshirAxes;

MLIR_CAPI_EXPORTED MlirTypeID meshirPartialAttrGetTypeID(void);
MLIR_CAPI_EXPORTED MlirAttribute meshirPartialAttrGet(MlirLocation loc,
                                                      MlirStringRef value);
MLIR_CAPI_EXPORTED MlirStringRef meshirPartialAttrGetValue(MlirAttribute attr);

MLIR_CAPI_EXPORTED MlirTypeID meshirManualStateAttrGetTypeID(void);
MLIR_CAPI_EXPORTED MlirAttribute meshirManualStateAttrGet(MlirLocation loc,
                                                          MlirStringRef value);
MLIR_CAPI_EXPORTED MlirStringRef
meshirManualStateAttrGetValue(MlirAttribute attr);

MLIR_CAPI_EXPORTED MlirTypeID meshirShardingAttrGetTypeID(void);
MLIR_CAPI_EXPORTED MlirAttribute meshirShardingAttrGet(
    MlirLocation loc, MlirStringRef cluster, size_t numEntries,
    const MeshirAxes *splitAxes, MeshirAxes partialAxes,
    MlirStringRef partialType, MeshirAxes reducedAxes);
MLIR_CAPI_EXPORTED MlirStringRef
meshirShardingAttrGetCluster(MlirAttribute attr);
MLIR_CAPI_EXPORTED size_t meshirShardingAttrGetNumEntries(MlirAttribute attr);
MLIR_CAPI_EXPORTED MeshirAxes meshirShardingAttrGetSplitAxes(MlirAttribute attr,
                                                             size_t dim);
MLIR_CAPI_EXPORTED MeshirAxes
meshirShardingAttrGetPartialAxes(MlirAttribute attr);
MLIR_CAPI_EXPORTED MlirStringRef
meshirShardingAttrGetPartialType(MlirAttribute attr);
MLIR_CAPI_EXPORTED MeshirAxes
meshirShardingAttrGetReducedAxes(MlirAttribute attr);

MLIR_CAPI_EXPORTED MlirTypeID meshirManualTypeAttrGetTypeID(void);
MLIR_CAPI_EXPORTED MlirAttribute meshirManualTypeAttrGet(MlirLocation loc,
                                                         MeshirAxes varying,
                                                         MeshirAxes unreduced,
                                                         MeshirAxes reduced);
MLIR_CAPI_EXPORTED MeshirAxes
meshirManualTypeAttrGetVarying(MlirAttribute attr);
MLIR_CAPI_EXPORTED MeshirAxes
meshirManualTypeAttrGetUnreduced(MlirAttribute attr);
MLIR_CAPI_EXPORTED MeshirAxes
meshirManualTypeAttrGetReduced(MlirAttribute attr);

/// Returns `input` with `cutDim` divided, and `joinedDim` multiplied, by the
/// size of the group over `axes` of `cluster`. A negative dimension is none.
/// Invalid arguments give `input`, and are left for the op's verifier.
MLIR_CAPI_EXPORTED MlirType meshirInferCollectiveType(MlirType input,
                                                      MlirOperation cluster,
                                                      MeshirAxes axes,
                                                      int64_t cutDim,
                                                      int64_t joinedDim);

#ifdef __cplusplus
}
#endif

#endif // MESHIR_LIB_CAPI_DIALECT_H
