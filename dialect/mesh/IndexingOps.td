// Ops that move elements to other positions.

#ifndef MESHIR_DIALECT_MESH_INDEXINGOPS_TD
#define MESHIR_DIALECT_MESH_INDEXINGOPS_TD

include "dialect/mesh/ComputeOps.td"
include "dialect/mesh/MeshAttributes.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

class Mesh_SelectingOp<string mnemonic, list<Trait> traits>
    : Mesh_Op<mnemonic, !listconcat([Pure], traits)> {
  dag selection = (ins
    Mesh_DimsAttr:$indexed_dims, Mesh_DimsAttr:$index_dims, DenseI64ArrayAttr:$follows);
  string selectionFormat = [{
    (`indexed_dims` `=` $indexed_dims^)? (`index_dims` `=` $index_dims^)?
    `follows` `=` $follows
  }];
  let hasVerifier = 1;
}

def Mesh_LookupOp : Mesh_SelectingOp<"lookup",
    [AllElementTypesMatch<["table", "result"]>]> {
  let summary = "Reads a table at computed positions";
  let description = [{
    Element `s` of the result is an element of `table`. Its position along
    dimension `d` is the sum of two parts, of which one may be missing:

    - If `d` is `indexed_dims[k]`, an element of `indices[k]`, read as signed.
      Dimension `j` of each index tensor runs along `s[index_dims[j]]`.
    - If `follows[d]` is not -1, `s[follows[d]]`.

    A position outside the table gives `fill`, or without it any value. It never
    fails: see `mesh.wrap_index`.

    ```mlir
    // rows[b, c] = table[ids[b], c]
    %rows = mesh.lookup %table[%ids] indexed_dims = [0] index_dims = [0] follows = [-1, 1]
        : (tensor<50x8xf32>, tensor<4xi32>) -> tensor<4x8xf32>
    // picked[b] = scores[b, ids[b]]
    %picked = mesh.lookup %scores[%ids] indexed_dims = [1] index_dims = [0] follows = [0, -1]
        : (tensor<4x50xf32>, tensor<4xi32>) -> tensor<4xf32>
    ```

    - (C1) `indexed_dims` are distinct dimensions of the table, one for each
      index tensor.
    - (C2) `index_dims` are distinct dimensions of the result, and give the shape
      of each index tensor.
    - (C3) `follows` has an entry for each dimension of the table. Those that are
      not -1 are distinct dimensions of the result.
    - (C4) A dimension of the table that is not indexed follows one of its size.
    - (C5) `fill` has the table's element type.
  }];
  let arguments = !con(
    (ins AnyStaticShapeTensor:$table, Variadic<Mesh_StaticIndices>:$indices), selection,
    (ins OptionalAttr<TypedAttrInterface>:$fill));
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$table `[` $indices `]`" # selectionFormat # [{
    (`fill` `(` $fill^ `)`)? attr-dict `:` functional-type(operands, results)
  }];
}

def Mesh_UpdateOp : Mesh_SelectingOp<"update", [DestinationStyleOpInterface,
    AllTypesMatch<["table", "result"]>, AllElementTypesMatch<["table", "updates"]>]> {
  let summary = "Writes to a table at computed positions";
  let description = [{
    Each element of `updates` goes to the position that `mesh.lookup` would read
    it from, or nowhere if that is outside the table. With a `reduction` it is
    combined with what is there. Without one it replaces it, and of several that
    go to one position the last in row-major order stays.

    ```mlir
    // result = table; result[ids[b], c] += rows[b, c]
    %result = mesh.update %table[%ids] with %rows
        indexed_dims = [0] index_dims = [0] follows = [-1, 1] reduction = <sum>
        : (tensor<50x8xf32>, tensor<4x8xf32>, tensor<4xi32>) -> tensor<50x8xf32>
    ```

    - (C1) to (C4) are those of `mesh.lookup`, with `updates` for its result.
    - (C5) The reduction has an identity on the elements.
  }];
  let arguments = !con(
    (ins AnyStaticShapeTensor:$table, AnyStaticShapeTensor:$updates,
         Variadic<Mesh_StaticIndices>:$indices), selection,
    (ins OptionalAttr<Mesh_PartialAttr>:$reduction));
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$table `[` $indices `]` `with` $updates" # selectionFormat # [{
    (`reduction` `=` $reduction^)? attr-dict `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getTableMutable(); }
  }];
}

def Mesh_ReverseOp : Mesh_Op<"reverse", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Reverses dimensions of a tensor";
  let description = [{
    ```mlir
    %r = mesh.reverse %x dims = [0, 2] : tensor<4x5x6xf32>
    ```

    - (C1) `dims` are distinct dimensions of `input`.
  }];
  let arguments = (ins AnyStaticShapeTensor:$input, DenseI64ArrayAttr:$dims);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$input `dims` `=` $dims attr-dict `:` type($input)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Mesh_RollOp : Mesh_Op<"roll", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Rotates dimensions of a tensor";
  let description = [{
    Index `i` of dimension `d` moves to `i + shifts[d]`, modulo the size.

    ```mlir
    %r = mesh.roll %x shifts = [1, 0] : tensor<4x5xf32>
    ```

    - (C1) There is a shift for each dimension.
  }];
  let arguments = (ins AnyStaticShapeTensor:$input, DenseI64ArrayAttr:$shifts);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$input `shifts` `=` $shifts attr-dict `:` type($input)";
  let hasFolder = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The shift of `dim`, brought into `[0, size)`.
    int64_t getShift(int64_t dim);
  }];
}

def Mesh_ShiftedSlicesOp : Mesh_Op<"shifted_slices", [Pure]> {
  let summary = "Takes overlapping slices of a tensor, as a stencil does";
  let description = [{
    Element `i` of result `k` is element `i + offsets[k]` of `input`, or any
    value if there is none. Unlike separate slices, these share one exchange of
    halos where `input` is split.

    ```mlir
    %left, %right = mesh.shifted_slices %u offsets = [array<i64: -1>, array<i64: 1>]
        : (tensor<9xf32>) -> (tensor<9xf32>, tensor<9xf32>)
    ```

    - (C1) There is at least one result, and all have one type, with the rank and
      the elements of `input`.
    - (C2) Each has an offset for each dimension, of at most 2^40 either way.
  }];
  let arguments = (ins
    AnyStaticShapeTensor:$input,
    TypedArrayAttrBase<DenseI64ArrayAttr, "an array of offsets">:$offsets);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let assemblyFormat = [{
    $input `offsets` `=` $offsets attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ArrayRef<int64_t> getOffsetsOf(unsigned result) {
      return cast<DenseI64ArrayAttr>(getOffsets()[result]);
    }
  }];
}

#endif // MESHIR_DIALECT_MESH_INDEXINGOPS_TD
