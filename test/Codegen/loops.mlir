// RUN: mesh-opt %s --mesh-print-schedule -o /dev/null | FileCheck %s

// A carried tensor has one buffer, which here is the result's. Scalars are
// given and taken along each edge.
// CHECK-LABEL: entry @carries, workspace of 0 bytes
// CHECK-NEXT:    0  take %0, %1
// CHECK-NEXT:    1  map 7: out0 = arg0
// CHECK-NEXT:    2  give %0
// CHECK-NEXT:    3  for %2 from 0 to %1 by 1
// CHECK-NEXT:    4    take %3
// CHECK-NEXT:    5    %4 = addf(%3, %3)
// CHECK-NEXT:    6    map 7: out0 = exp(out0)
// CHECK-NEXT:    7    give %4
// CHECK-NEXT:       end
// CHECK-NEXT:    8  take %5
// CHECK-NEXT:    9  map scalar: out1 = %5
// CHECK-EMPTY:
func.func @carries(%x: tensor<7xf32>, %s: f32, %n: index) -> (tensor<7xf32>, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %s) -> (tensor<7xf32>, f32) {
    %0 = math.exp %a : tensor<7xf32>
    %1 = arith.addf %b, %b : f32
    scf.yield %0, %1 : tensor<7xf32>, f32
  }
  return %r#0, %r#1 : tensor<7xf32>, f32
}

// All carries change at once, so a swap needs a third buffer.
// CHECK-LABEL: entry @swap, workspace of 64 bytes
// CHECK-NEXT:       tmp0: 28 bytes at 0, steps 4 to 6
// CHECK-NEXT:    0  take %0
// CHECK-NEXT:    1  map 7: out0 = arg0
// CHECK-NEXT:    2  map 7: out1 = arg1
// CHECK-NEXT:    3  for %1 from 0 to %0 by 1
// CHECK-NEXT:    4    map 7: tmp0 = out0
// CHECK-NEXT:    5    map 7: out0 = out1
// CHECK-NEXT:    6    map 7: out1 = tmp0
// CHECK-NEXT:       end
// CHECK-EMPTY:
func.func @swap(%x: tensor<7xf32>, %y: tensor<7xf32>, %n: index) -> (tensor<7xf32>, tensor<7xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %y) -> (tensor<7xf32>, tensor<7xf32>) {
    scf.yield %b, %a : tensor<7xf32>, tensor<7xf32>
  }
  return %r#0, %r#1 : tensor<7xf32>, tensor<7xf32>
}

// Every trip needs a captured tensor as it was, so each copies it.
// CHECK-LABEL: entry @capture, workspace of 128 bytes
// CHECK-NEXT:       tmp0: 28 bytes at 0, steps 1 to 7
// CHECK-NEXT:       tmp1: 28 bytes at 64, steps 4 to 7
// CHECK-NEXT:    0  take %0, %1
// CHECK-NEXT:    1  map 7: tmp0 = exp(arg0)
// CHECK-NEXT:    2  map 7: out0 = arg0
// CHECK-NEXT:    3  for %2 from 0 to %1 by 1
// CHECK-NEXT:    4    map 7: tmp1 = tmp0
// CHECK-NEXT:    5    check %2 ult 7
// CHECK-NEXT:    6    store %0 to tmp1 at (%2)
// CHECK-NEXT:    7    map 7: out0 = addf(out0, tmp1)
// CHECK-NEXT:       end
// CHECK-EMPTY:
func.func @capture(%x: tensor<7xf32>, %s: f32, %n: index) -> tensor<7xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %base = math.exp %x : tensor<7xf32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> tensor<7xf32> {
    %0 = tensor.insert %s into %base[%i] : tensor<7xf32>
    %1 = arith.addf %a, %0 : tensor<7xf32>
    scf.yield %1 : tensor<7xf32>
  }
  return %r : tensor<7xf32>
}

func.func private @put(%a: tensor<7xf32>, %s: f32) -> tensor<7xf32> {
  %c3 = arith.constant 3 : index
  %0 = tensor.insert %s into %a[%c3] : tensor<7xf32>
  return %0 : tensor<7xf32>
}

// No case copies the carry, whether it updates it, has a callee do that, or
// passes it on.
// CHECK-LABEL: entry @switch_in_a_loop, workspace of 0 bytes
// CHECK-NEXT:    0  take %0, %1
// CHECK-NEXT:    1  map 7: out0 = arg0
// CHECK-NEXT:    2  for %2 from 0 to %1 by 1
// CHECK-NEXT:    3    if %2 is 2
// CHECK-NEXT:    4      store %0 to out0 at (1)
// CHECK-NEXT:         else if it is 5
// CHECK-NEXT:    5      store %0 to out0 at (3)
// CHECK-NEXT:         else
// CHECK-NEXT:         end
// CHECK-NEXT:       end
// CHECK-EMPTY:
func.func @switch_in_a_loop(%x: tensor<7xf32>, %s: f32, %n: index) -> tensor<7xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> tensor<7xf32> {
    %next = scf.index_switch %i -> tensor<7xf32>
    case 2 {
      %0 = tensor.insert %s into %a[%c1] : tensor<7xf32>
      scf.yield %0 : tensor<7xf32>
    }
    case 5 {
      %0 = func.call @put(%a, %s) : (tensor<7xf32>, f32) -> tensor<7xf32>
      scf.yield %0 : tensor<7xf32>
    }
    default {
      scf.yield %a : tensor<7xf32>
    }
    scf.yield %next : tensor<7xf32>
  }
  return %r : tensor<7xf32>
}

// The test reads an element of the carry, and the body computes in place.
// CHECK-LABEL: entry @while, workspace of 0 bytes
// CHECK-NEXT:    0  take %0
// CHECK-NEXT:    1  map 7: out0 = arg0
// CHECK-NEXT:    2  repeat
// CHECK-NEXT:    3    %1 = load out0 at (0)
// CHECK-NEXT:    4    %2 = cmpf.olt(%1, %0)
// CHECK-NEXT:       while %2
// CHECK-NEXT:    5    map 7: out0 = exp(out0)
// CHECK-NEXT:       end
// CHECK-EMPTY:
func.func @while(%x: tensor<7xf32>, %limit: f32) -> tensor<7xf32> {
  %c0 = arith.constant 0 : index
  %r = scf.while (%a = %x) : (tensor<7xf32>) -> tensor<7xf32> {
    %first = tensor.extract %a[%c0] : tensor<7xf32>
    %goes = arith.cmpf olt, %first, %limit : f32
    scf.condition(%goes) %a : tensor<7xf32>
  } do {
  ^body(%a: tensor<7xf32>):
    %0 = math.exp %a : tensor<7xf32>
    scf.yield %0 : tensor<7xf32>
  }
  return %r : tensor<7xf32>
}

// A tensor of dynamic size is on the heap. One branch hands it on, and the
// other frees it.
// CHECK-LABEL: entry @ownership, workspace of 0 bytes
// CHECK:       allocate heap0
// CHECK-NEXT:  map %0: heap0 = exp(arg0)
// CHECK-NEXT:  if %1 is 1
// CHECK-NOT:     heap
// CHECK:         give %0, heap0
// CHECK-NEXT:  else
// CHECK:         allocate heap1
// CHECK-NEXT:    map %0: heap1 = heap0
// CHECK-NEXT:    free heap0
// CHECK-NEXT:    map %0: heap1[%0 + i] = arg0
// CHECK-NOT:     heap
// CHECK:         give %{{[0-9]+}}, heap1
// CHECK-NEXT:  end
// CHECK-NEXT:  take %[[SIZE:[0-9]+]], heap2
// CHECK:       map %[[SIZE]]: out0 = heap2
// CHECK-NEXT:  free heap2
func.func @ownership(%x: tensor<?xf32>, %p: i1) -> tensor<?xf32> {
  %0 = math.exp %x : tensor<?xf32>
  %r = scf.if %p -> tensor<?xf32> {
    scf.yield %0 : tensor<?xf32>
  } else {
    %1 = tensor.concat dim(0) %0, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %1 : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// Indexing that is not linear runs element by element.
// CHECK-LABEL: entry @scalar_loops, workspace of 0 bytes
// CHECK-NEXT:    0  map 6: out0 = arg1
// CHECK-NEXT:    1  for (%0) in 6
// CHECK-NEXT:    2    %1 = %0 floordiv 2
// CHECK-NEXT:    3    check %1 ult 3
// CHECK-NEXT:    4    %2 = load arg0 at (%1)
// CHECK-NEXT:    5    %3 = load out0 at (%0)
// CHECK-NEXT:    6    %4 = addf(%2, %3)
// CHECK-NEXT:    7    store %4 to out0 at (%0)
// CHECK-NEXT:       end
// CHECK-EMPTY:
func.func @scalar_loops(%x: tensor<3xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<3xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.addf %in, %out : f32
    linalg.yield %0 : f32
  } -> tensor<6xf32>
  return %r : tensor<6xf32>
}
