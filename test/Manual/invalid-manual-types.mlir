// RUN: mesh-opt %s --split-input-file --verify-diagnostics

mesh.cluster @m(shape = 2, names = ["x"])
func.func private @exp(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{is not linear in a value that is unreduced along axis 'x'; first sum it with psum}}
  %y = math.exp %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
func.func @one_call_is_wrong(%split: tensor<4xf32>) -> tensor<4xf32> {
  %r = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>] out_shardings = [<@m, [[0]]>]
      (%v: tensor<2xf32> = %split) {
    %0 = func.call @exp(%v) : (tensor<2xf32>) -> tensor<2xf32>
    // expected-note @below {{it became unreduced along axis 'x' here}}
    %1 = mesh.pcast %0 on @m mesh_axes = [0] to <unreduced> : tensor<2xf32>
    // expected-note @below {{called from here}}
    %2 = func.call @exp(%1) : (tensor<2xf32>) -> tensor<2xf32>
    mesh.yield %0 : tensor<2xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
