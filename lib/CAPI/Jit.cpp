#include "lib/CAPI/Jit.h"

#include "lib/Codegen/Jit/Jit.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"

using mlir::mesh::Jit;

MeshirJit *meshirJitCreate(MlirModule module, MlirStringRef entry,
                           MlirStringRef cpu) {
  return reinterpret_cast<MeshirJit *>(
      Jit::compile(unwrap(module), unwrap(entry), unwrap(cpu)).release());
}

void meshirJitDestroy(MeshirJit *jit) { delete reinterpret_cast<Jit *>(jit); }

MeshirEntry meshirJitGetEntry(MeshirJit *jit) {
  return reinterpret_cast<MeshirEntry>(
      reinterpret_cast<Jit *>(jit)->getEntry());
}
