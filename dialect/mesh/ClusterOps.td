// The mesh, and questions about it.

#ifndef MESHIR_DIALECT_MESH_CLUSTEROPS_TD
#define MESHIR_DIALECT_MESH_CLUSTEROPS_TD

include "dialect/mesh/MeshAttributes.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Mesh_ClusterOp : Mesh_Op<"cluster", [Symbol]> {
  let summary = "Declares a mesh of devices";
  let description = [{
    Ops refer to axes by number. Messages and reports use their `names`.
    Clusters with equally many devices are views of the same devices, and share
    the linear index.

    ```mlir
    mesh.cluster @m(shape = 2x?, names = ["data", "model"])
    ```

    - (C1) There are 1 to 16 axes.
    - (C2) Each size is positive or `?`, and there are fewer than 2^31 devices.
    - (C3) `names` has one distinct, non-empty name for each axis.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, DenseI64ArrayAttr:$shape,
                       OptionalAttr<StrArrayAttr>:$names);
  let assemblyFormat = [{
    $sym_name `` `(` custom<ClusterShape>($shape) ``
    custom<ClusterNames>(ref($sym_name), $names) `)` attr-dict
  }];
  let builders = [
    OpBuilder<(ins "StringRef":$name, "ArrayRef<int64_t>":$shape), [{
      build($_builder, $_state, name, shape, ArrayAttr());
    }]>
  ];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kMaxRank = 16;
    static constexpr int64_t kMaxDevices = (int64_t{1} << 31) - 1;

    int64_t getRank() { return static_cast<int64_t>(getShape().size()); }
    /// These two are dynamic if a size that they depend on is.
    int64_t getGroupSize(ArrayRef<int16_t> axes);
    int64_t getNumDevices();
    /// The axis's name, or else its number.
    std::string getAxisName(int64_t axis);
  }];
}

class Mesh_QueryOp<string mnemonic> : Mesh_Op<mnemonic,
    [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]>;

class Mesh_PerAxisQueryOp<string mnemonic, string preposition>
    : Mesh_QueryOp<mnemonic> {
  let arguments = (ins FlatSymbolRefAttr:$mesh, Mesh_AxesAttr:$axes);
  let results = (outs Variadic<Index>:$result);
  let assemblyFormat = preposition # [{
    $mesh (`axes` `=` $axes^)? attr-dict `:` type($result)
  }];
  let builders = [
    OpBuilder<(ins "ClusterOp":$mesh, CArg<"ArrayRef<int16_t>", "{}">:$axes), [{
      SmallVector<Type> types(axes.empty() ? mesh.getRank() : axes.size(),
                              $_builder.getIndexType());
      build($_builder, $_state, types, mesh.getSymName(), axes);
    }]>
  ];
  let extraClassDeclaration = [{
    /// The axis that result `index` is about.
    int16_t getAxisOf(unsigned index) {
      return getAxes().empty() ? static_cast<int16_t>(index) : getAxes()[index];
    }
  }];
}

def Mesh_ClusterShapeOp : Mesh_PerAxisQueryOp<"cluster_shape", ""> {
  let summary = "Returns the sizes of mesh axes";
  let description = [{
    With no `axes` it returns all of them.

    ```mlir
    %size = mesh.cluster_shape @m axes = [1] : index
    ```

    - (C1) `axes` are distinct axes of `mesh`.
    - (C2) There is one result for each.
  }];
}

def Mesh_ProcessMultiIndexOp : Mesh_PerAxisQueryOp<"process_multi_index", "`on`"> {
  let summary = "Returns this device's coordinates";
  let description = [{
    With no `axes` it returns all of them.

    ```mlir
    %i, %j = mesh.process_multi_index on @m : index, index
    ```

    - (C1) `axes` are distinct axes of `mesh`.
    - (C2) There is one result for each.
  }];
}

def Mesh_ProcessLinearIndexOp : Mesh_QueryOp<"process_linear_index"> {
  let summary = "Returns this device's linear index";
  let description = [{
    On `2x3x4`, device (1, 0, 2) gets 14.

    ```mlir
    %index = mesh.process_linear_index on @m : index
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$mesh);
  let results = (outs Index:$result);
  let assemblyFormat = "`on` $mesh attr-dict `:` type($result)";
}

#endif // MESHIR_DIALECT_MESH_CLUSTEROPS_TD
