// RUN: mesh-opt %s --mesh-print-schedule -o /dev/null | FileCheck %s

mesh.cluster @m(shape = 2x3)

// An all_reduce works in place, and so does the map after it.
// CHECK-LABEL: entry @all_reduce, workspace of 0 bytes
// CHECK-NEXT:    0  map 4x6: out0 = exp(arg0)
// CHECK-NEXT:    1  all_reduce 4x6 along [1]: out0 = out0
// CHECK-NEXT:    2  map 4x6: out0 = log(out0)
// CHECK-EMPTY:
func.func @all_reduce(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %0 = math.exp %x : tensor<4x6xf32>
  %1 = mesh.all_reduce %0 on @m mesh_axes = [1] : tensor<4x6xf32> -> tensor<4x6xf32>
  %2 = math.log %1 : tensor<4x6xf32>
  return %2 : tensor<4x6xf32>
}

// But not if this device's own part is needed afterwards.
// CHECK-LABEL: entry @share_of_the_total, workspace of 128 bytes
// CHECK-NEXT:       tmp0: 96 bytes at 0, steps 1 to 2
// CHECK-NEXT:    0  map 4x6: out0 = exp(arg0)
// CHECK-NEXT:    1  all_reduce 4x6 along [0, 1]: tmp0 = out0
// CHECK-NEXT:    2  map 4x6: out0 = divf(out0, tmp0)
// CHECK-EMPTY:
func.func @share_of_the_total(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %0 = math.exp %x : tensor<4x6xf32>
  %1 = mesh.all_reduce %0 on @m mesh_axes = [0, 1] : tensor<4x6xf32> -> tensor<4x6xf32>
  %2 = arith.divf %0, %1 : tensor<4x6xf32>
  return %2 : tensor<4x6xf32>
}

// Whole rows are dense, and go to the runtime as they are.
// CHECK-LABEL: entry @gather_rows, workspace of 0 bytes
// CHECK-NEXT:    0  all_gather 2x6 along [1]: out0 = arg0[6 + 6*i + j]
// CHECK-EMPTY:
func.func @gather_rows(%x: tensor<4x6xf32>) -> tensor<6x6xf32> {
  %0 = tensor.extract_slice %x[1, 0] [2, 6] [1, 1] : tensor<4x6xf32> to tensor<2x6xf32>
  %1 = mesh.all_gather %0 on @m mesh_axes = [1] gather_axis = 0 : tensor<2x6xf32> -> tensor<6x6xf32>
  return %1 : tensor<6x6xf32>
}

// Columns are made dense first.
// CHECK-LABEL: entry @gather_columns, workspace of 64 bytes
// CHECK-NEXT:       tmp0: 32 bytes at 0, steps 0 to 1
// CHECK-NEXT:    0  map 4x2: tmp0 = arg0[1 + 6*i + j]
// CHECK-NEXT:    1  all_gather 4x2 along [0]: out0 = tmp0
// CHECK-EMPTY:
func.func @gather_columns(%x: tensor<4x6xf32>) -> tensor<4x4xf32> {
  %0 = tensor.extract_slice %x[0, 1] [4, 2] [1, 1] : tensor<4x6xf32> to tensor<4x2xf32>
  %1 = mesh.all_gather %0 on @m mesh_axes = [0] gather_axis = 1 : tensor<4x2xf32> -> tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

// An all_slice moves nothing, and only this device's block is computed.
// CHECK-LABEL: entry @all_slice, workspace of 0 bytes
// CHECK-NEXT:    0  %0 = device
// CHECK-NEXT:    1  %1 = %0 mod 3
// CHECK-NEXT:    2  %2 = %0 / 3
// CHECK-NEXT:    3  %3 = %1 * 2
// CHECK-NEXT:    4  map 4x2: out0 = exp(arg0[%3 + 6*i + j])
// CHECK-EMPTY:
func.func @all_slice(%x: tensor<4x6xf32>) -> tensor<4x2xf32> {
  %0 = math.exp %x : tensor<4x6xf32>
  %1 = mesh.all_slice %0 on @m mesh_axes = [1] slice_axis = 1 : tensor<4x6xf32> -> tensor<4x2xf32>
  return %1 : tensor<4x2xf32>
}

// A sum in a wider type converts before it is sent. The shape is one block's.
// CHECK-LABEL: entry @widening_reduce_scatter, workspace of 128 bytes
// CHECK-NEXT:       tmp0: 96 bytes at 0, steps 0 to 1
// CHECK-NEXT:    0  map 4x6: tmp0 = f32(arg0)
// CHECK-NEXT:    1  reduce_scatter 4x2 along [1]: out0 = tmp0
// CHECK-EMPTY:
func.func @widening_reduce_scatter(%x: tensor<4x6xbf16>) -> tensor<4x2xf32> {
  %0 = mesh.reduce_scatter %x on @m mesh_axes = [1] scatter_axis = 1 : tensor<4x6xbf16> -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}
