#include "lib/CAPI/Tools.h"

#include "lib/Pipelines/Registration.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;

int meshirOptMain(int argc, char **argv) {
  DialectRegistry registry;
  mesh::registerDialects(registry);
  mesh::registerPasses();
  return asMainReturnCode(
      MlirOptMain(argc, argv, "meshir optimizer driver\n", registry));
}

int meshirLspServerMain(int argc, char **argv) {
  DialectRegistry registry;
  mesh::registerDialects(registry);
  return asMainReturnCode(MlirLspServerMain(argc, argv, registry));
}
