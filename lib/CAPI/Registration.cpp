#include "lib/CAPI/Registration.h"

#include "lib/Pipelines/Registration.h"
#include "mlir/CAPI/IR.h"

void meshirRegisterDialects(MlirDialectRegistry registry) {
  mlir::mesh::registerDialects(*unwrap(registry));
}

void meshirRegisterPasses() { mlir::mesh::registerPasses(); }
