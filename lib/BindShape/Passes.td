#ifndef MESHIR_LIB_BINDSHAPE_PASSES_TD
#define MESHIR_LIB_BINDSHAPE_PASSES_TD

include "mlir/Pass/PassBase.td"

def BindShapePass : Pass<"mesh-bind-shape", "::mlir::ModuleOp"> {
  let summary = "Gives a mesh's dynamic axes their sizes";
  let description = [{
    `shape` has a size for every axis. Where the cluster already has one they
    must agree, and `?` leaves an axis as it is. Without `mesh`, the pass binds
    the only cluster that has a dynamic axis, or else the only cluster.

    `--mesh-bind-shape='mesh=m shape=2,4'` turns `mesh.cluster @m(shape = 2x?)`
    into `mesh.cluster @m(shape = 2x4)`. Tensor types stay as they are, and the
    ops that use the mesh must be valid for its new sizes.
  }];
  let options = [
    Option<"meshName", "mesh", "std::string", "", "The cluster's name">,
    ListOption<"shape", "shape", "std::string", "The size of each axis">
  ];
}

#endif // MESHIR_LIB_BINDSHAPE_PASSES_TD
