// Ops that say how the tensors of a global function lie on the mesh.

#ifndef MESHIR_DIALECT_MESH_SHARDINGOPS_TD
#define MESHIR_DIALECT_MESH_SHARDINGOPS_TD

include "dialect/mesh/MeshAttributes.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Mesh_ShardOp : Mesh_Op<"shard", [Pure, SameOperandsAndResultType,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Says how a global tensor lies on the mesh";
  let description = [{
    It returns its operand. Without `annotate_for_users` it says how the
    operand's producer lays the tensor out, and with it what the result's users
    need. Wherever two annotations in a row differ, the tensor is resharded.

    ```mlir
    %rows = mesh.shard %x to <@m, [[0]]> : tensor<4x3xf32>
    %whole = mesh.shard %rows to <@m, [[]]> annotate_for_users : tensor<4x3xf32>
    ```

    - (C1) The sharding fits the mesh and the tensor.
    - (C2) It mentions no axis that an enclosing `mesh.manual` has taken.
  }];
  let arguments = (ins AnyRankedTensor:$src, MeshSharding:$shard,
                       UnitAttr:$annotate_for_users);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $src `to` $shard (`annotate_for_users` $annotate_for_users^)? attr-dict
    `:` type($result)
  }];
}

def Mesh_ManualOp : Mesh_Op<"manual", [IsolatedFromAbove, RecursiveMemoryEffects,
    SingleBlock, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A region that is written per device over some axes";
  let description = [{
    The body sees each operand's block along `manual_axes`, and yields its block
    of each result. It may use collectives over those axes. Along the other,
    free axes its tensors are still global, and are partitioned as usual.

    ```mlir
    %total = mesh.manual on @m manual_axes = [0]
        in_shardings = [<@m, [[0]]>] out_shardings = [<@m, [[]]>]
        (%block: tensor<2x3xf32> = %x) {
      %sum = mesh.all_reduce %block on @m mesh_axes = [0]
          : tensor<2x3xf32> -> tensor<2x3xf32>
      mesh.yield %sum : tensor<2x3xf32>
    } : (tensor<4x3xf32>) -> tensor<2x3xf32>
    ```

    - (C1) `manual_axes` are distinct axes of `mesh`. No enclosing region has
      taken one of them, or is on another mesh.
    - (C2) Each operand has a sharding and a block argument, and each result a
      sharding and a yielded value.
    - (C3) The shardings are on `mesh`, fit their tensors, and mention no axis
      that an enclosing region has taken.
    - (C4) On each dimension, manual axes come before free ones.
    - (C5) They divide its size, and the quotient is its size in the body.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, FlatSymbolRefAttr:$mesh,
                       DenseI16ArrayAttr:$manual_axes,
                       Mesh_ShardingArrayAttr:$in_shardings,
                       Mesh_ShardingArrayAttr:$out_shardings);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `on` $mesh `manual_axes` `=` $manual_axes
    `in_shardings` `=` custom<Shardings>($in_shardings)
    `out_shardings` `=` custom<Shardings>($out_shardings)
    custom<ManualBody>($inputs, $region)
    attr-dict `:` functional-type($inputs, $results)
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    MeshShardingAttr getInSharding(unsigned index) {
      return cast<MeshShardingAttr>(getInShardings()[index]);
    }
    MeshShardingAttr getOutSharding(unsigned index) {
      return cast<MeshShardingAttr>(getOutShardings()[index]);
    }
  }];
}

def Mesh_YieldOp : Mesh_Op<"yield", [Pure, Terminator, HasParent<"ManualOp">]> {
  let summary = "Returns this device's blocks from a manual region";
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Mesh_PCastOp : Mesh_Op<"pcast", [Pure, SameOperandsAndResultType,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Changes a value's state along manual axes";
  let description = [{
    It moves no data. A cast from `varying` to `unreduced` makes the value the
    sum of what the devices hold, so only partitioning may remove a cast.

    ```mlir
    %addend = mesh.pcast %x on @m mesh_axes = [0] to <unreduced> : tensor<4x3xf32>
    ```

    - (C1) `mesh_axes` are distinct axes of `mesh`.
  }];
  let arguments = (ins FlatSymbolRefAttr:$mesh, Mesh_AxesAttr:$mesh_axes,
                       AnyType:$input, Mesh_ManualStateAttr:$to);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $input `on` $mesh (`mesh_axes` `=` $mesh_axes^)? `to` $to attr-dict
    `:` type($result)
  }];
}

#endif // MESHIR_DIALECT_MESH_SHARDINGOPS_TD
