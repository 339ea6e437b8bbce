// RUN: mesh-opt %s --mesh-to-llvm --split-input-file --verify-diagnostics

mesh.cluster @m(shape = 2)
func.func @unnamed_reduction(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{cannot run a 'generic' reduction}}
  %r = mesh.all_reduce %x on @m mesh_axes = [0] reduction = <generic> : tensor<2xf32> -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// -----

// expected-error @below {{cannot compile a value of type 'tensor<2xf80>'}}
func.func @unsupported_element(%x: tensor<2xf80>) -> tensor<2xf80> {
  return %x : tensor<2xf80>
}

// -----

func.func @recursion() {
  // expected-error @below {{cannot compile the recursive function @recursion}}
  call @recursion() : () -> ()
  return
}
