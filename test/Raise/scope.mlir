// RUN: mesh-opt %s --split-input-file --mesh-raise --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

mesh.cluster @m(shape = 3)

// CHECK-LABEL: func @global
// CHECK-NEXT:    %[[ROLLED:.+]] = mesh.roll %{{.+}} shifts = [-2] : tensor<9xf32> loc("joined")
// CHECK-NEXT:    return %[[ROLLED]]
func.func @global(%u: tensor<9xf32>) -> tensor<9xf32> {
  %head = tensor.extract_slice %u[0] [2] [1] : tensor<9xf32> to tensor<2xf32>
  %tail = tensor.extract_slice %u[2] [7] [1] : tensor<9xf32> to tensor<7xf32>
  %r = tensor.concat dim(0) %tail, %head : (tensor<7xf32>, tensor<2xf32>) -> tensor<9xf32> loc("joined")
  return %r : tensor<9xf32>
}

// CHECK-LABEL: func @per_device
// CHECK:         tensor.concat
func.func @per_device(%u: tensor<9xf32>) -> tensor<9xf32> attributes {mesh.per_device = @m} {
  %head = tensor.extract_slice %u[0] [2] [1] : tensor<9xf32> to tensor<2xf32>
  %tail = tensor.extract_slice %u[2] [7] [1] : tensor<9xf32> to tensor<7xf32>
  %r = tensor.concat dim(0) %tail, %head : (tensor<7xf32>, tensor<2xf32>) -> tensor<9xf32>
  return %r : tensor<9xf32>
}

// -----

mesh.cluster @m(shape = 1x1)

// CHECK-LABEL: func @one_device
// CHECK:         tensor.concat
func.func @one_device(%u: tensor<9xf32>) -> tensor<9xf32> {
  %head = tensor.extract_slice %u[0] [2] [1] : tensor<9xf32> to tensor<2xf32>
  %tail = tensor.extract_slice %u[2] [7] [1] : tensor<9xf32> to tensor<7xf32>
  %r = tensor.concat dim(0) %tail, %head : (tensor<7xf32>, tensor<2xf32>) -> tensor<9xf32>
  return %r : tensor<9xf32>
}
