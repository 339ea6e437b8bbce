#ifndef MESHIR_LIB_PROPAGATION_PASSES_TD
#define MESHIR_LIB_PROPAGATION_PASSES_TD

include "mlir/Pass/PassBase.td"

def PropagatePass : Pass<"mesh-propagate", "::mlir::ModuleOp"> {
  let summary = "Chooses a sharding for every tensor";
  let description = [{
    Starts from the shardings that the program gives and annotates every other
    tensor of each global function with `mesh.shard`, so that the fewest bytes
    move while no contraction is repeated along an axis that splits its inputs.
    An operand that is needed in another layout than it was made in gets a
    second annotation, with `annotate_for_users`.

    The new annotations carry `mesh.inferred`. They only advise
    `--mesh-partition`, and running this pass again replaces them. A callee is
    copied where its call sites need different shardings.
  }];
  let options = [
    Option<"implicitCollectives", "implicit-collectives", "bool", "true",
           "If false, move data only at constraints wherever that is possible">
  ];
  let dependentDialects = ["::mlir::mesh::MeshDialect"];
}

#endif // MESHIR_LIB_PROPAGATION_PASSES_TD
