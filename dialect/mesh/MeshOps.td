include "mlir/IR/OpBase.td"
def Mesh_Dialect : Dialect {
  let name = "mesh";
  let cppNamespace = "::mlir::mesh";
}
