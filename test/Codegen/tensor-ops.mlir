// RUN: mesh-opt %s --mesh-print-schedule -o /dev/null | FileCheck %s

// CHECK-LABEL: entry @lookup_fuses, workspace of 0 bytes
// CHECK-NEXT:    map 4x8: out0 = exp(lookup(arg0, index(arg1[i]), j))
func.func @lookup_fuses(%table: tensor<50x8xf32>, %ids: tensor<4xi32>) -> tensor<4x8xf32> {
  %rows = mesh.lookup %table[%ids] indexed_dims = [0] index_dims = [0] follows = [-1, 1]
      : (tensor<50x8xf32>, tensor<4xi32>) -> tensor<4x8xf32>
  %r = math.exp %rows : tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

// The old rows are read first, although the program reads them last.
// CHECK-LABEL: entry @donated_table_is_not_copied
// CHECK-NEXT:    out0: starts as argument 0
// CHECK-NEXT:    map 4x8: out1 = lookup(out0, index(arg1[i]), j)
// CHECK-NEXT:    update 4x8: out0[j + 8*index(arg1[i])] = addf with arg2
// CHECK-EMPTY:
func.func @donated_table_is_not_copied(%table: tensor<50x8xf32> {mesh.donated = 0}, %ids: tensor<4xi32>, %rows: tensor<4x8xf32>) -> (tensor<50x8xf32>, tensor<4x8xf32>) {
  %new = mesh.update %table[%ids] with %rows indexed_dims = [0] index_dims = [0] follows = [-1, 1] reduction = <sum>
      : (tensor<50x8xf32>, tensor<4x8xf32>, tensor<4xi32>) -> tensor<50x8xf32>
  %old = mesh.lookup %table[%ids] indexed_dims = [0] index_dims = [0] follows = [-1, 1]
      : (tensor<50x8xf32>, tensor<4xi32>) -> tensor<4x8xf32>
  return %new, %old : tensor<50x8xf32>, tensor<4x8xf32>
}

// CHECK-LABEL: entry @stencil_needs_no_padding, workspace of 0 bytes
// CHECK-NEXT:    map 9: out0 = addf(lookup(arg0, -1 + i), arg0)
func.func @stencil_needs_no_padding(%u: tensor<9xf32>) -> tensor<9xf32> {
  %left, %here = mesh.shifted_slices %u offsets = [array<i64: -1>, array<i64: 0>]
      : (tensor<9xf32>) -> (tensor<9xf32>, tensor<9xf32>)
  %r = arith.addf %left, %here : tensor<9xf32>
  return %r : tensor<9xf32>
}

// CHECK-LABEL: entry @convolution_packs_its_windows, workspace of 0 bytes
// CHECK-NEXT:    matmul 1x36x16 by 27: out0 = arg0
func.func @convolution_packs_its_windows(%image: tensor<1x8x8x3xf32>, %kernel: tensor<3x3x3x16xf32>) -> tensor<1x6x6x16xf32> {
  %r = mesh.convolution %image, %kernel
      input_dims = [0, 3, 1, 2] kernel_dims = [3, 2, 0, 1] result_dims = [0, 3, 1, 2]
      : (tensor<1x8x8x3xf32>, tensor<3x3x3x16xf32>) -> tensor<1x6x6x16xf32>
  return %r : tensor<1x6x6x16xf32>
}

// CHECK-LABEL: entry @barrier_keeps_recomputation, workspace of 0 bytes
// CHECK-NEXT:    scan 9 along 0: out0 = addf of exp(arg0)
// CHECK-NEXT:    map 9: out1 = exp(arg0)
func.func @barrier_keeps_recomputation(%x: tensor<9xf32>) -> (tensor<9xf32>, tensor<9xf32>) {
  %first = math.exp %x : tensor<9xf32>
  %sums = mesh.scan %first dim = 0 reduction = <sum> : tensor<9xf32>
  %same = mesh.barrier %x : tensor<9xf32>
  %again = math.exp %same : tensor<9xf32>
  return %sums, %again : tensor<9xf32>, tensor<9xf32>
}
