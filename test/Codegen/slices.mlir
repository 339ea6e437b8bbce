// RUN: mesh-opt %s --mesh-print-schedule -o /dev/null | FileCheck %s

// A slice is an offset and strides in the kernel that reads it.
// CHECK-LABEL: entry @strided_slice, workspace of 0 bytes
// CHECK-NEXT:    0  map 3x4: out0 = exp(arg0[13 + 20*i + j])
// CHECK-EMPTY:
func.func @strided_slice(%x: tensor<6x10xf32>) -> tensor<3x4xf32> {
  %0 = tensor.extract_slice %x[1, 3] [3, 4] [2, 1] : tensor<6x10xf32> to tensor<3x4xf32>
  %1 = math.exp %0 : tensor<3x4xf32>
  return %1 : tensor<3x4xf32>
}

// An offset that is known only at run time is checked.
// CHECK-LABEL: entry @slice_at_run_time, workspace of 0 bytes
// CHECK-NEXT:    0  take %0
// CHECK-NEXT:    1  check %0 ult 6 and %0 ult 6
// CHECK-NEXT:    2  %1 = %0 * 10
// CHECK-NEXT:    3  map 10: out0 = arg0[%1 + i]
// CHECK-EMPTY:
func.func @slice_at_run_time(%x: tensor<6x10xf32>, %i: index) -> tensor<10xf32> {
  %0 = tensor.extract_slice %x[%i, 0] [1, 10] [1, 1] : tensor<6x10xf32> to tensor<10xf32>
  return %0 : tensor<10xf32>
}

// Padding is a fill, and then the source is computed into the middle.
// CHECK-LABEL: entry @pad, workspace of 0 bytes
// CHECK-NEXT:    0  map 6x5: out0 = 7
// CHECK-NEXT:    1  map 3x4: out0[5 + 5*i + j] = negf(arg0)
// CHECK-EMPTY:
func.func @pad(%x: tensor<3x4xf32>) -> tensor<6x5xf32> {
  %seven = arith.constant 7.0 : f32
  %0 = arith.negf %x : tensor<3x4xf32>
  %1 = tensor.pad %0 low[1, 0] high[2, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %seven : f32
  } : tensor<3x4xf32> to tensor<6x5xf32>
  return %1 : tensor<6x5xf32>
}

// Each part is computed where it belongs.
// CHECK-LABEL: entry @concat, workspace of 0 bytes
// CHECK-NEXT:    0  map 3x4: out0[6*i + j] = arg0
// CHECK-NEXT:    1  map 3x2: out0[4 + 6*i + j] = exp(arg1)
// CHECK-EMPTY:
func.func @concat(%x: tensor<3x4xf32>, %y: tensor<3x2xf32>) -> tensor<3x6xf32> {
  %0 = math.exp %y : tensor<3x2xf32>
  %1 = tensor.concat dim(1) %x, %0 : (tensor<3x4xf32>, tensor<3x2xf32>) -> tensor<3x6xf32>
  return %1 : tensor<3x6xf32>
}

// An argument is never written, so it is copied, but only once.
// CHECK-LABEL: entry @updates_in_place, workspace of 0 bytes
// CHECK-NEXT:    0  take %0
// CHECK-NEXT:    1  map 6x10: out0 = arg0
// CHECK-NEXT:    2  map 10: out0[10 + i] = arg1
// CHECK-NEXT:    3  map 10: out0[40 + i] = arg1
// CHECK-NEXT:    4  store %0 to out0 at (2, 2)
// CHECK-EMPTY:
func.func @updates_in_place(%x: tensor<6x10xf32>, %row: tensor<10xf32>, %s: f32) -> tensor<6x10xf32> {
  %two = arith.constant 2 : index
  %0 = tensor.insert_slice %row into %x[1, 0] [1, 10] [1, 1] : tensor<10xf32> into tensor<6x10xf32>
  %1 = tensor.insert_slice %row into %0[4, 0] [1, 10] [1, 1] : tensor<10xf32> into tensor<6x10xf32>
  %2 = tensor.insert %s into %1[%two, %two] : tensor<6x10xf32>
  return %2 : tensor<6x10xf32>
}

// Here the old contents are read after the update, so the copy stays.
// CHECK-LABEL: entry @old_contents_are_needed, workspace of 256 bytes
// CHECK-NEXT:       tmp0: 240 bytes at 0, steps 0 to 3
// CHECK-NEXT:    0  map 6x10: tmp0 = exp(arg0)
// CHECK-NEXT:    1  map 6x10: out0 = tmp0
// CHECK-NEXT:    2  map 10: out0[10 + i] = arg1
// CHECK-NEXT:    3  map 6x10: out0 = subf(out0, tmp0)
// CHECK-EMPTY:
func.func @old_contents_are_needed(%x: tensor<6x10xf32>, %row: tensor<10xf32>) -> tensor<6x10xf32> {
  %0 = math.exp %x : tensor<6x10xf32>
  %1 = tensor.insert_slice %row into %0[1, 0] [1, 10] [1, 1] : tensor<10xf32> into tensor<6x10xf32>
  %2 = arith.subf %1, %0 : tensor<6x10xf32>
  return %2 : tensor<6x10xf32>
}

// A part that moves within its tensor is saved, and not the whole.
// CHECK-LABEL: entry @overlapping_move, workspace of 64 bytes
// CHECK-NEXT:       tmp0: 20 bytes at 0, steps 2 to 3
// CHECK-NEXT:    0  map 50: out0 = arg0
// CHECK-NEXT:    1  map 50: out0[50 + i] = arg0
// CHECK-NEXT:    2  map 5: tmp0 = out0
// CHECK-NEXT:    3  map 5: out0[2 + i] = tmp0
// CHECK-EMPTY:
func.func @overlapping_move(%x: tensor<50xf32>) -> tensor<100xf32> {
  %0 = tensor.concat dim(0) %x, %x : (tensor<50xf32>, tensor<50xf32>) -> tensor<100xf32>
  %1 = tensor.extract_slice %0[0] [5] [1] : tensor<100xf32> to tensor<5xf32>
  %2 = tensor.insert_slice %1 into %0[2] [5] [1] : tensor<5xf32> into tensor<100xf32>
  return %2 : tensor<100xf32>
}

// The exponentials have two readers, so they are stored. They are then divided
// where they are.
// CHECK-LABEL: entry @normalize, workspace of 64 bytes
// CHECK-NEXT:       tmp0: 24 bytes at 0, steps 1 to 2
// CHECK-NEXT:    0  map 6x10: out0 = exp(arg0)
// CHECK-NEXT:    1  reduce 6x10: tmp0[i] = addf of out0 from 0
// CHECK-NEXT:    2  map 6x10: out0 = divf(out0, tmp0[i])
// CHECK-EMPTY:
func.func @normalize(%x: tensor<6x10xf32>) -> tensor<6x10xf32> {
  %zero = arith.constant dense<0.0> : tensor<6xf32>
  %0 = math.exp %x : tensor<6x10xf32>
  %1 = linalg.reduce { arith.addf } ins(%0 : tensor<6x10xf32>) outs(%zero : tensor<6xf32>) dimensions = [1]
  %2 = linalg.broadcast ins(%1 : tensor<6xf32>) outs(%x : tensor<6x10xf32>) dimensions = [1]
  %3 = arith.divf %0, %2 : tensor<6x10xf32>
  return %3 : tensor<6x10xf32>
}
