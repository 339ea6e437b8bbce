// Ops that a group of devices runs together.

#ifndef MESHIR_DIALECT_MESH_COLLECTIVEOPS_TD
#define MESHIR_DIALECT_MESH_COLLECTIVEOPS_TD

include "dialect/mesh/MeshAttributes.td"
include "dialect/mesh/MeshInterfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// A pure op may be sunk into a branch that only some devices take, which
// deadlocks. A read stays in place, and still allows CSE and DCE.
def Mesh_Network : Resource<"::mlir::mesh::Network">;
defvar Mesh_Reads = MemoryEffects<[MemRead<Mesh_Network>]>;
defvar Mesh_Writes = MemoryEffects<[MemRead<Mesh_Network>, MemWrite<Mesh_Network>]>;

def Mesh_Non0RankedTensor : RankedTensorOf<[AnyType], [HasRankGreaterOrEqualPred<1>],
                                           "non-0-ranked tensor">;

defvar Mesh_ReductionAttr =
    DefaultValuedAttr<Mesh_PartialAttr, "::mlir::mesh::Partial::Sum">;
defvar Mesh_SameElements = AllElementTypesMatch<["input", "result"]>;
defvar Mesh_SameRank = AllRanksMatch<["input", "result"]>;
defvar Mesh_SameShape = AllShapesMatch<["input", "result"]>;

// `cutDim` and `joinedDim` name the getters of the dimensions that change size.
class Mesh_CollectiveOp<string mnemonic, list<Trait> traits,
                        string cutDim = "", string joinedDim = "">
    : Mesh_Op<mnemonic, traits # [
        CollectiveOpInterface, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  dag commonArgs = (ins FlatSymbolRefAttr:$mesh, Mesh_AxesAttr:$mesh_axes);
  dag rootArgs = (ins DenseI64ArrayAttr:$root, Variadic<Index>:$root_dynamic);

  string head = "$input `on` $mesh (`mesh_axes` `=` $mesh_axes^)? ";
  string reductionClause = "(`reduction` `=` $reduction^)? ";
  string rootClause = " `root` `=` custom<DynamicIndexList>($root_dynamic, $root)";
  string arrowTail = " attr-dict `:` type($input) `->` type($result)";
  string functionalTail = " attr-dict `:` functional-type(operands, results)";

  let results = (outs AnyRankedTensor:$result);
  let extraClassDeclaration =
      !if(!empty(cutDim), "",
            "std::optional<int64_t> getCutDim() { return " # cutDim # "(); }\n")
      # !if(!empty(joinedDim), "",
            "std::optional<int64_t> getJoinedDim() { return " # joinedDim # "(); }\n");
}

def Mesh_AllGatherOp : Mesh_CollectiveOp<"all_gather",
    [Mesh_Reads, SameOperandsAndResultElementType, SameOperandsAndResultRank],
    joinedDim = "getGatherAxis"> {
  let summary = "Joins the shards of a device group along one dimension";
  let description = [{
    Each member receives all of the group's inputs, in order of position.

    ```mlir
    %y = mesh.all_gather %x on @m mesh_axes = [0] gather_axis = 1
        : tensor<4x3xf32> -> tensor<4x6xf32>
    ```

    - (C1) `mesh_axes` are distinct axes of `mesh`. This holds for every collective.
    - (C2) `gather_axis` is a dimension of `input`.
    - (C3) The result is `input` with that dimension multiplied by the group
      size. In this and every such rule, a `?` in the result fits any size.
  }];
  let arguments = !con(commonArgs,
      (ins Mesh_Non0RankedTensor:$input, Mesh_AxisAttr:$gather_axis));
  let results = (outs Mesh_Non0RankedTensor:$result);
  let assemblyFormat = head # "`gather_axis` `=` $gather_axis" # arrowTail;
  let builders = [OpBuilder<(ins "Value":$input, "ClusterOp":$mesh,
                                 "ArrayRef<int16_t>":$axes, "int64_t":$gatherAxis)>];
}

def Mesh_AllReduceOp : Mesh_CollectiveOp<"all_reduce",
    [Mesh_Reads, SameOperandsAndResultShape]> {
  let summary = "Gives each member the reduction of a group's inputs";
  let description = [{
    Inputs are first converted to the result's element type. Integers are sign
    extended, except for `i1` and under `umax` and `umin`. All members get the
    same bits.

    ```mlir
    %y = mesh.all_reduce %x on @m mesh_axes = [0] reduction = <max>
        : tensor<4x3xf32> -> tensor<4x3xf64>
    ```

    - (C1) The shapes are the same.
    - (C2) The reduction is defined on the result's elements.
  }];
  let arguments = !con(commonArgs,
      (ins AnyRankedTensor:$input, Mesh_ReductionAttr:$reduction));
  let assemblyFormat = head # reductionClause # arrowTail;
  let builders = [OpBuilder<(ins "Value":$input, "ClusterOp":$mesh,
                                 "ArrayRef<int16_t>":$axes, "Partial":$reduction)>];
}

def Mesh_AllSliceOp : Mesh_CollectiveOp<"all_slice",
    [Pure, SameOperandsAndResultElementType, SameOperandsAndResultRank],
    cutDim = "getSliceAxis"> {
  let summary = "Keeps this device's block of its own input";
  let description = [{
    The member at position `p` keeps block `p`. It undoes `mesh.all_gather`, and
    moves nothing.

    ```mlir
    %y = mesh.all_slice %x on @m mesh_axes = [0] slice_axis = 0
        : tensor<4x3xf32> -> tensor<2x3xf32>
    ```

    - (C1) `slice_axis` is a dimension of `input` that the group size divides.
    - (C2) The result is `input` with that dimension divided by the group size.
  }];
  let arguments = !con(commonArgs,
      (ins Mesh_Non0RankedTensor:$input, Mesh_AxisAttr:$slice_axis));
  let results = (outs Mesh_Non0RankedTensor:$result);
  let assemblyFormat = head # "`slice_axis` `=` $slice_axis" # arrowTail;
  let builders = [OpBuilder<(ins "Value":$input, "ClusterOp":$mesh,
                                 "ArrayRef<int16_t>":$axes, "int64_t":$sliceAxis)>];
}

def Mesh_AllToAllOp : Mesh_CollectiveOp<"all_to_all",
    [Mesh_Reads, SameOperandsAndResultElementType, SameOperandsAndResultRank],
    cutDim = "getSplitAxis", joinedDim = "getConcatAxis"> {
  let summary = "Sends one block of the input to each member";
  let description = [{
    The member at position `p` receives block `p` along `split_axis` of every
    input, and joins them along `concat_axis` in order of position.

    ```mlir
    %y = mesh.all_to_all %x on @m mesh_axes = [0] split_axis = 0 concat_axis = 1
        : tensor<4x3xf32> -> tensor<2x6xf32>
    ```

    - (C1) Both are dimensions of `input`, and the group size divides the first.
    - (C2) The result is `input` with the first divided, and the second
      multiplied, by the group size.
  }];
  let arguments = !con(commonArgs, (ins Mesh_Non0RankedTensor:$input,
      Mesh_AxisAttr:$split_axis, Mesh_AxisAttr:$concat_axis));
  let results = (outs Mesh_Non0RankedTensor:$result);
  let assemblyFormat = head #
      "`split_axis` `=` $split_axis `concat_axis` `=` $concat_axis" # arrowTail;
  let builders = [OpBuilder<(ins "Value":$input, "ClusterOp":$mesh,
                                 "ArrayRef<int16_t>":$axes, "int64_t":$splitAxis,
                                 "int64_t":$concatAxis)>];
}

def Mesh_BroadcastOp : Mesh_CollectiveOp<"broadcast",
    [Mesh_Reads, Mesh_SameShape, Mesh_SameElements]> {
  let summary = "Gives each member the root's input";
  let description = [{
    `root` has a number or an `index` value for each of `mesh_axes`.

    ```mlir
    %y = mesh.broadcast %x on @m mesh_axes = [0, 1] root = [1, %i]
        : (tensor<4x3xf32>, index) -> tensor<4x3xf32>
    ```

    - (C1) `root` is a member of the group. A value that is not fails the run.
  }];
  let arguments = !con(commonArgs, (ins AnyRankedTensor:$input), rootArgs);
  let assemblyFormat = head # rootClause # functionalTail;
}

def Mesh_GatherOp : Mesh_CollectiveOp<"gather",
    [Mesh_Reads, Mesh_SameRank, Mesh_SameElements], joinedDim = "getGatherAxis"> {
  let summary = "Joins the shards of a device group on its root";
  let description = [{
    The root gets what `mesh.all_gather` gives, and the others get zeros.

    ```mlir
    %y = mesh.gather %x on @m mesh_axes = [0] gather_axis = 1 root = [0]
        : (tensor<4x3xf32>) -> tensor<4x6xf32>
    ```

    - (C1) The constraints of `mesh.all_gather` hold.
    - (C2) `root` is a member of the group.
  }];
  let arguments = !con(commonArgs,
      (ins Mesh_Non0RankedTensor:$input, Mesh_AxisAttr:$gather_axis), rootArgs);
  let results = (outs Mesh_Non0RankedTensor:$result);
  let assemblyFormat =
      head # "`gather_axis` `=` $gather_axis" # rootClause # functionalTail;
}

def Mesh_PermuteOp : Mesh_CollectiveOp<"permute",
    [Mesh_Reads, Mesh_SameShape, Mesh_SameElements]> {
  let summary = "Sends each input to at most one member";
  let description = [{
    With `pairs`, the first position of each pair sends to the second, and
    members that nobody sends to get zeros. With `source_axes`, the member at
    position `p` gets the input of the one whose position by `source_axes` is
    `p`. That form does not grow with the mesh.

    ```mlir
    %y = mesh.permute %x on @m mesh_axes = [0] pairs = [[0, 1], [1, 0]]
        : tensor<4x3xf32> -> tensor<4x3xf32>
    %z = mesh.permute %x on @m mesh_axes = [0, 1] source_axes = [1, 0]
        : tensor<4x3xf32> -> tensor<4x3xf32>
    ```

    - (C1) Exactly one of `pairs` and `source_axes` is given.
    - (C2) `pairs` holds positions in the group. None sends or receives twice.
    - (C3) `source_axes` is a permutation of `mesh_axes`.
  }];
  let arguments = !con(commonArgs, (ins AnyRankedTensor:$input,
      Arg<OptionalAttr<DenseI64ArrayAttr>, "senders and receivers, alternating">:$pairs,
      OptionalAttr<DenseI16ArrayAttr>:$source_axes));
  let assemblyFormat = head # [{
    (`pairs` `=` custom<Pairs>($pairs)^)? (`source_axes` `=` $source_axes^)?
  }] # arrowTail;
}

def Mesh_RecvOp : Mesh_CollectiveOp<"recv",
    [Mesh_Writes, Mesh_SameShape, Mesh_SameElements]> {
  let summary = "Takes the next message from a member";
  let description = [{
    It waits for a `mesh.send` by `source`, or by any member if that is absent.
    The input only gives the type.

    ```mlir
    %y = mesh.recv %x on @m mesh_axes = [0] source = [%i]
        : (tensor<4x3xf32>, index) -> tensor<4x3xf32>
    ```

    - (C1) `source` is a member of the group.
  }];
  let arguments = !con(commonArgs, (ins Mesh_Non0RankedTensor:$input,
      OptionalAttr<DenseI64ArrayAttr>:$source, Variadic<Index>:$source_dynamic));
  let assemblyFormat = head # [{
    (`source` `=` custom<DynamicIndexList>($source_dynamic, $source)^)?
  }] # functionalTail;
}

def Mesh_ReduceOp : Mesh_CollectiveOp<"reduce", [Mesh_Reads, Mesh_SameShape]> {
  let summary = "Gives the root the reduction of a group's inputs";
  let description = [{
    The root gets what `mesh.all_reduce` gives, and the others get zeros.

    ```mlir
    %y = mesh.reduce %x on @m mesh_axes = [0] root = [1]
        : (tensor<4x3xf32>) -> tensor<4x3xf32>
    ```

    - (C1) The constraints of `mesh.all_reduce` hold.
    - (C2) `root` is a member of the group.
  }];
  let arguments = !con(commonArgs,
      (ins AnyRankedTensor:$input, Mesh_ReductionAttr:$reduction), rootArgs);
  let assemblyFormat = head # reductionClause # rootClause # functionalTail;
}

def Mesh_ReduceScatterOp : Mesh_CollectiveOp<"reduce_scatter",
    [Mesh_Reads, SameOperandsAndResultRank], cutDim = "getScatterAxis"> {
  let summary = "Gives each member one block of a group's reduction";
  let description = [{
    It is `mesh.all_reduce` and then `mesh.all_slice`, for half the traffic.

    ```mlir
    %y = mesh.reduce_scatter %x on @m mesh_axes = [0] scatter_axis = 0
        : tensor<4x3xf32> -> tensor<2x3xf32>
    ```

    - (C1) The constraints of `mesh.all_slice` hold for `scatter_axis`.
    - (C2) The reduction is defined on the result's elements.
  }];
  let arguments = !con(commonArgs, (ins Mesh_Non0RankedTensor:$input,
      Mesh_ReductionAttr:$reduction, Mesh_AxisAttr:$scatter_axis));
  let assemblyFormat =
      head # reductionClause # "`scatter_axis` `=` $scatter_axis" # arrowTail;
  let builders = [OpBuilder<(ins "Value":$input, "ClusterOp":$mesh,
                                 "ArrayRef<int16_t>":$axes, "Partial":$reduction,
                                 "int64_t":$scatterAxis)>];
}

def Mesh_ScatterOp : Mesh_CollectiveOp<"scatter",
    [Mesh_Reads, Mesh_SameRank, Mesh_SameElements], cutDim = "getScatterAxis"> {
  let summary = "Gives each member one block of the root's input";
  let description = [{
    The member at position `p` gets block `p`.

    ```mlir
    %y = mesh.scatter %x on @m mesh_axes = [0] scatter_axis = 0 root = [1]
        : (tensor<4x3xf32>) -> tensor<2x3xf32>
    ```

    - (C1) The constraints of `mesh.all_slice` hold for `scatter_axis`.
    - (C2) `root` is a member of the group.
  }];
  let arguments = !con(commonArgs,
      (ins Mesh_Non0RankedTensor:$input, Mesh_AxisAttr:$scatter_axis), rootArgs);
  let assemblyFormat =
      head # "`scatter_axis` `=` $scatter_axis" # rootClause # functionalTail;
}

def Mesh_SendOp : Mesh_CollectiveOp<"send",
    [Mesh_Writes, Mesh_SameShape, Mesh_SameElements]> {
  let summary = "Leaves a message for a member";
  let description = [{
    It does not wait for the `mesh.recv`, and returns its input.

    ```mlir
    %y = mesh.send %x on @m mesh_axes = [0] destination = [%i]
        : (tensor<4x3xf32>, index) -> tensor<4x3xf32>
    ```

    - (C1) `destination` is a member of the group.
  }];
  let arguments = !con(commonArgs, (ins Mesh_Non0RankedTensor:$input,
      DenseI64ArrayAttr:$destination, Variadic<Index>:$destination_dynamic));
  let assemblyFormat = head # [{
    `destination` `=` custom<DynamicIndexList>($destination_dynamic, $destination)
  }] # functionalTail;
}

def Mesh_ShiftOp : Mesh_CollectiveOp<"shift",
    [Mesh_Reads, SameOperandsAndResultElementType, SameOperandsAndResultShape]> {
  let summary = "Moves each input along a mesh axis";
  let description = [{
    The device at coordinate `c` on `shift_axis` sends to the one at
    `c + offset`. With `rotate` that wraps around. Without it, a device that
    nobody sends to gets zeros.

    ```mlir
    %y = mesh.shift %x on @m mesh_axes = [0] shift_axis = 0 offset = -1 rotate
        : tensor<4x3xf32> -> tensor<4x3xf32>
    ```

    - (C1) `shift_axis` is one of `mesh_axes`.
  }];
  let arguments = !con(commonArgs, (ins Mesh_Non0RankedTensor:$input,
      Mesh_AxisAttr:$shift_axis, Mesh_SignedAttr<I64Attr>:$offset, UnitAttr:$rotate));
  let assemblyFormat = head # [{
    `shift_axis` `=` $shift_axis `offset` `=` $offset (`rotate` $rotate^)?
  }] # arrowTail;
}

#endif // MESHIR_DIALECT_MESH_COLLECTIVEOPS_TD
