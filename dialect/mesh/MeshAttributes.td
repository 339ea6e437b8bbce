#ifndef MESHIR_DIALECT_MESH_MESHATTRIBUTES_TD
#define MESHIR_DIALECT_MESH_MESHATTRIBUTES_TD

include "dialect/mesh/MeshBase.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/TensorEncoding.td"

def Partial : I32Enum<"Partial", "how contributions are combined", [
  I32EnumCase<"Sum", 1, "sum">,
  I32EnumCase<"Max", 2, "max">,
  I32EnumCase<"Min", 3, "min">,
  I32EnumCase<"Product", 4, "product">,
  I32EnumCase<"BitwiseAnd", 6, "bitwise_and">,
  I32EnumCase<"BitwiseOr", 7, "bitwise_or">,
  I32EnumCase<"BitwiseXor", 8, "bitwise_xor">,
  I32EnumCase<"UMax", 9, "umax">,
  I32EnumCase<"UMin", 10, "umin">,
  I32EnumCase<"MaxNum", 11, "maxnum">,
  I32EnumCase<"MinNum", 12, "minnum">,
  I32EnumCase<"Generic", 100, "generic">
]> {
  let cppNamespace = Mesh_Dialect.cppNamespace;
}

def Mesh_PartialAttr : EnumAttr<Mesh_Dialect, Partial, "partial"> {
  let description = [{
    `max` and `min` are signed, and propagate NaN. `maxnum` and `minnum` are for
    floats, and ignore NaN. On `i1`, `sum` is a logical or. `generic` stands for
    any other combiner: it verifies, but cannot run.
  }];
  let assemblyFormat = "`<` $value `>`";
}

def ManualState : I32Enum<"ManualState", "a value's state along a manual axis", [
  I32EnumCase<"Varying", 1, "varying">,
  I32EnumCase<"Unreduced", 2, "unreduced">,
  I32EnumCase<"Reduced", 3, "reduced">
]> {
  let cppNamespace = Mesh_Dialect.cppNamespace;
}

def Mesh_ManualStateAttr : EnumAttr<Mesh_Dialect, ManualState, "manual_state"> {
  let assemblyFormat = "`<` $value `>`";
}

class Mesh_AxesParameter<string summary>
    : OptionalArrayRefParameter<"int16_t", summary>;

def Mesh_SplitAxesParameter
    : ArrayRefParameter<"::mlir::DenseI16ArrayAttr", "the axes on each dimension"> {
  let parser = "parseSplitAxes($_parser, *_result_cluster)";
}

def MeshSharding : AttrDef<Mesh_Dialect, "MeshSharding",
    [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let mnemonic = "shard";
  let summary = "How a tensor lies on a mesh";
  let description = [{
    Entry `d` of `split_axes` lists the mesh axes that cut dimension `d` into
    contiguous shards, the first varying slowest. Missing entries are whole. A
    shard holds `ceil(size / devices)` elements, with any padding last.

    Devices along `partial` axes hold contributions, whose reduction is the
    value. Along every other axis they hold copies. `reduced` marks copies
    whose cotangent is a pending sum.

    In text an axis may be given by its name, as in `[["data"]]`. That refers to
    the last `mesh.cluster` of that symbol above it.

    ```mlir
    #mesh.shard<@m, [[]]>
    #mesh.shard<@m, [[], [0, 2]], partial = sum[1], reduced = [3]>
    ```

    - (C1) Axes are non-negative, and none appears twice.
    - (C2) They are axes of `cluster`.
    - (C3) There are no more entries than dimensions. `[[]]` fits any tensor.
    - (C4) The reduction is defined on the tensor's elements.
  }];
  let parameters = (ins
    AttrParameter<"::mlir::FlatSymbolRefAttr", "the mesh">:$cluster,
    Mesh_SplitAxesParameter:$split_axes,
    Mesh_AxesParameter<"axes with a pending reduction">:$partial_axes,
    DefaultValuedParameter<"::mlir::mesh::Partial", "::mlir::mesh::Partial::Sum",
                           "that reduction">:$partial_type,
    Mesh_AxesParameter<"axes marked as reduced">:$reduced_axes
  );
  let assemblyFormat = [{
    `<` $cluster `,` `[` $split_axes `]` ``
    custom<UnsplitAxes>(ref($cluster), $partial_axes, $partial_type, $reduced_axes) `>`
  }];
  let skipDefaultBuilders = 1;
  let builders = [
    AttrBuilder<(ins "FlatSymbolRefAttr":$cluster,
                     "ArrayRef<DenseI16ArrayAttr>":$splitAxes,
                     CArg<"ArrayRef<int16_t>", "{}">:$partialAxes,
                     CArg<"Partial", "Partial::Sum">:$partialType,
                     CArg<"ArrayRef<int16_t>", "{}">:$reducedAxes), [{
      // Keep nothing that the text cannot say.
      auto whole = DenseI16ArrayAttr::get($_ctxt, {});
      return $_get($_ctxt, cluster, splitAxes.empty() ? ArrayRef(whole) : splitAxes,
                   partialAxes, partialAxes.empty() ? Partial::Sum : partialType,
                   reducedAxes);
    }]>
  ];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The axes that split dimension `dim`.
    ArrayRef<int16_t> getAxesOf(size_t dim) const;
    /// Every axis that the sharding mentions.
    SmallVector<int16_t> getAllAxes() const;
  }];
}

class Mesh_BracketedAxesParameter<string summary> : Mesh_AxesParameter<summary> {
  let parser = "parseAxes($_parser)";
  let printer = "printAxes($_printer, $_self)";
}

def ManualType : AttrDef<Mesh_Dialect, "ManualType"> {
  let mnemonic = "manual_type";
  let summary = "What the devices along each manual axis hold of a value";
  let description = [{
    Along a `varying` axis they may hold different data, along an `unreduced`
    one addends of the value, and along a `reduced` or unlisted one the same.

    ```mlir
    #mesh.manual_type<varying = [0, 2], unreduced = [1]>
    ```

    - (C1) Axes are non-negative, and none appears twice.
  }];
  let parameters = (ins
    Mesh_BracketedAxesParameter<"varying axes">:$varying,
    Mesh_BracketedAxesParameter<"unreduced axes">:$unreduced,
    Mesh_BracketedAxesParameter<"reduced axes">:$reduced
  );
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

// An integer attribute that C++ reads as a signed number.
class Mesh_SignedAttr<Attr base> : ConfinedAttr<base, []> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

defvar Mesh_AxisAttr = Mesh_SignedAttr<IndexAttr>;
defvar Mesh_AxesAttr = DefaultValuedAttr<DenseI16ArrayAttr, "{}">;

def Mesh_ShardingArrayAttr : TypedArrayAttrBase<MeshSharding, "shardings">;

#endif // MESHIR_DIALECT_MESH_MESHATTRIBUTES_TD
