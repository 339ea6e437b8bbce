// Ops that depend on the order of the elements along a dimension.

#ifndef MESHIR_DIALECT_MESH_ORDEROPS_TD
#define MESHIR_DIALECT_MESH_ORDEROPS_TD

include "dialect/mesh/ComputeOps.td"
include "dialect/mesh/MeshAttributes.td"

def Mesh_ScanOp : Mesh_Op<"scan", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Gives the running reduction along a dimension";
  let description = [{
    Index `i` of the result combines the indices of `input` up to and including
    `i`, or with `reverse` those from `i` on.

    ```mlir
    %sums = mesh.scan %x dim = 1 reduction = <sum> : tensor<4x9xf32>
    ```

    - (C1) `dim` is a dimension of `input`.
    - (C2) The reduction has an identity on the elements.
  }];
  let arguments = (ins
    Mesh_StaticNumbers:$input, I64Attr:$dim, Mesh_PartialAttr:$reduction, UnitAttr:$reverse);
  let results = (outs Mesh_StaticNumbers:$result);
  let assemblyFormat = [{
    $input `dim` `=` $dim `reduction` `=` $reduction (`reverse` $reverse^)?
    attr-dict `:` type($input)
  }];
  let hasVerifier = 1;
}

def Mesh_SortOp : Mesh_Op<"sort", [Pure, RangedTypesMatchWith<
    "results have the types of the inputs", "inputs", "results", "$_self">]> {
  let summary = "Sorts tensors together along a dimension";
  let description = [{
    The first `num_keys` inputs are compared, the first of them first, and the
    others move with them. The order is ascending and stable. Integers are
    signed, except for `i1`. Floats are ordered as in NumPy: the two zeros are
    equal, and so are all NaNs, which come last. For any other order, sort by a
    key that is computed from the values.

    ```mlir
    %sorted, %order = mesh.sort %x, %iota dim = 0 num_keys = 1 : tensor<9xf32>, tensor<9xi64>
    ```

    - (C1) All inputs have one shape, of which `dim` is a dimension.
    - (C2) `num_keys` is from 1 to the number of inputs.
  }];
  let arguments = (ins Variadic<Mesh_StaticNumbers>:$inputs, I64Attr:$dim, I64Attr:$num_keys);
  let results = (outs Variadic<Mesh_StaticNumbers>:$results);
  let assemblyFormat = [{
    $inputs `dim` `=` $dim `num_keys` `=` $num_keys attr-dict `:` type($inputs)
  }];
  let hasVerifier = 1;
}

def Mesh_TopKOp : Mesh_Op<"top_k", [Pure, AllElementTypesMatch<["input", "values"]>,
    AllShapesMatch<["values", "indices"]>]> {
  let summary = "Finds the greatest elements along a dimension";
  let description = [{
    Gives the `k` greatest in the order of `mesh.sort`, greatest first, and their
    indices. Of equal ones the lower index comes first. `k` is the results' size
    along `dim`, so an argmax has size 1 there.

    ```mlir
    %values, %indices = mesh.top_k %x dim = 1
        : (tensor<4x90xf32>) -> (tensor<4x3xf32>, tensor<4x3xi32>)
    ```

    - (C1) `dim` is a dimension of `input`.
    - (C2) The results have the shape of `input`, but may be shorter along `dim`.
    - (C3) Every index fits the type of `indices`.
  }];
  let arguments = (ins Mesh_StaticNumbers:$input, I64Attr:$dim);
  let results = (outs Mesh_StaticNumbers:$values, StaticShapeTensorOf<[I32, I64]>:$indices);
  let assemblyFormat = "$input `dim` `=` $dim attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getK() { return getValues().getType().getDimSize(getDim()); }
  }];
}

#endif // MESHIR_DIALECT_MESH_ORDEROPS_TD
