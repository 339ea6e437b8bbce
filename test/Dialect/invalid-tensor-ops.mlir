// RUN: mesh-opt %s -split-input-file -verify-diagnostics

func.func @f(%t: tensor<5x8xf32>, %i: tensor<4xi32>) {
  // expected-error @below {{indexed_dims names dimension 2, but the tensor has rank 2}}
  %0 = mesh.lookup %t[%i] indexed_dims = [2] index_dims = [0] follows = [-1, 1]
      : (tensor<5x8xf32>, tensor<4xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%t: tensor<5x8xf32>, %i: tensor<4xi32>) {
  // expected-error @below {{index_dims need indices of shape [8], not 'tensor<4xi32>'}}
  %0 = mesh.lookup %t[%i] indexed_dims = [0] index_dims = [1] follows = [-1, 1]
      : (tensor<5x8xf32>, tensor<4xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%t: tensor<5x8xf32>, %i: tensor<4xi32>) {
  // expected-error @below {{follows names dimension 1 twice}}
  %0 = mesh.lookup %t[%i] indexed_dims = [0] index_dims = [0] follows = [1, 1]
      : (tensor<5x8xf32>, tensor<4xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%t: tensor<5x8xf32>, %i: tensor<4xi32>) {
  // expected-error @below {{dimension 1 of the table is not indexed, so it must follow one of size 8}}
  %0 = mesh.lookup %t[%i] indexed_dims = [0] index_dims = [0] follows = [-1, 0]
      : (tensor<5x8xf32>, tensor<4xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%t: tensor<5x8xf32>, %i: tensor<4xi32>) {
  // expected-error @below {{fill is 'i32', but the elements are 'f32'}}
  %0 = mesh.lookup %t[%i] indexed_dims = [0] index_dims = [0] follows = [-1, 1] fill(0 : i32)
      : (tensor<5x8xf32>, tensor<4xi32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4x9xf32>) {
  // expected-error @below {{cannot reduce 'f32' by `bitwise_or`}}
  %0 = mesh.update %x[] with %x follows = [0, 1] reduction = <bitwise_or>
      : (tensor<4x9xf32>, tensor<4x9xf32>) -> tensor<4x9xf32>
  return
}

// -----

func.func @f(%x: tensor<4x9xf32>) {
  // expected-error @below {{dims names dimension -1}}
  %0 = mesh.reverse %x dims = [-1] : tensor<4x9xf32>
  return
}

// -----

func.func @f(%x: tensor<4x9xf32>) {
  // expected-error @below {{has 1 shifts for a tensor of rank 2}}
  %0 = mesh.roll %x shifts = [1] : tensor<4x9xf32>
  return
}

// -----

func.func @f(%x: tensor<4x9xf32>) {
  // expected-error @below {{needs 2 offsets}}
  %0 = mesh.shifted_slices %x offsets = [array<i64: 1>] : (tensor<4x9xf32>) -> tensor<4x9xf32>
  return
}

// -----

func.func @f(%x: tensor<4x9xf32>) {
  // expected-error @below {{cannot reduce 'f32' by `generic`}}
  %0 = mesh.scan %x dim = 0 reduction = <generic> : tensor<4x9xf32>
  return
}

// -----

func.func @f(%x: tensor<4x9xf32>) {
  // expected-error @below {{has 1 inputs, and so cannot have 2 keys}}
  %0 = mesh.sort %x dim = 0 num_keys = 2 : tensor<4x9xf32>
  return
}

// -----

func.func @f(%t: tensor<5x8xf32>, %i: tensor<4xi32>) {
  // expected-error @below {{the shapes differ}}
  %0:2 = mesh.sort %t, %i dim = 0 num_keys = 1 : tensor<5x8xf32>, tensor<4xi32>
  return
}

// -----

func.func @f(%x: tensor<4x9xf32>) {
  // expected-error @below {{cannot take 'tensor<5x9xf32>' from dimension 0}}
  %0:2 = mesh.top_k %x dim = 0 : (tensor<4x9xf32>) -> (tensor<5x9xf32>, tensor<5x9xi32>)
  return
}

// -----

func.func @f(%x: tensor<1x6x9xf32>, %k: tensor<4x6x2xf32>) {
  // expected-error @below {{strides needs 1 entries from 1 to 2^40, not [0]}}
  %0 = mesh.convolution %x, %k input_dims = [0, 1, 2] kernel_dims = [0, 1, 2]
      result_dims = [0, 1, 2] strides = [0] : (tensor<1x6x9xf32>, tensor<4x6x2xf32>) -> tensor<1x4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x6x9xf32>, %k: tensor<4x6x2xf32>) {
  // expected-error @below {{a kernel from 6 to 4 features does not fit 6 features in 2 groups}}
  %0 = mesh.convolution %x, %k input_dims = [0, 1, 2] kernel_dims = [0, 1, 2]
      result_dims = [0, 1, 2] groups = 2 : (tensor<1x6x9xf32>, tensor<4x6x2xf32>) -> tensor<1x4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x6x9xf32>, %k: tensor<4x6x2xf32>) {
  // expected-error @below {{[9] windows fit, not [8]}}
  %0 = mesh.convolution %x, %k input_dims = [0, 1, 2] kernel_dims = [0, 1, 2]
      result_dims = [0, 1, 2] low = [1] : (tensor<1x6x9xf32>, tensor<4x6x2xf32>) -> tensor<1x4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4x9xf32>) {
  // expected-error @below {{window needs 2 positive sizes, not [1, 0]}}
  %0 = mesh.reduce_window %x reduction = <sum> window = [1, 0]
      : (tensor<4x9xf32>) -> tensor<4x9xf32>
  return
}

// -----

func.func @f(%x: tensor<4x9xf32>) {
  // expected-error @below {{needs `max` or `min`, not `sum`}}
  %0 = mesh.window_gradient %x, %x reduction = <sum> window = [1, 1]
      : (tensor<4x9xf32>, tensor<4x9xf32>) -> tensor<4x9xf32>
  return
}

// -----

// expected-error @below {{mesh.donated must be on a tensor argument, and be the number of a result}}
func.func @f(%x: tensor<4xf32> {mesh.donated = 0}) {
  return
}
