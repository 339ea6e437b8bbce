// RUN: mesh-opt %s --mesh-print-manual-types | FileCheck %s

mesh.cluster @m(shape = 2x3)

// The callee is checked for each call, so only the first result varies.
// CHECK-LABEL: func @calls
// CHECK:         call @twice({{.*}}manual_types = [#mesh.manual_type<varying = [0]>]
// CHECK:         call @twice({{.*}}manual_types = [#mesh.manual_type<>]
// CHECK:         mesh.pcast {{.*}}manual_types = [#mesh.manual_type<unreduced = [0]>]
// CHECK:         call @twice({{.*}}manual_types = [#mesh.manual_type<unreduced = [0]>]
// CHECK:         mesh.all_reduce {{.*}}manual_types = [#mesh.manual_type<>]
func.func @calls(%split: tensor<4xf32>, %whole: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %r:2 = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>, <@m, [[]]>]
      out_shardings = [<@m, [[]]>, <@m, [[]]>] (%v: tensor<2xf32> = %split, %i: tensor<2xf32> = %whole) {
    %0 = func.call @twice(%v) : (tensor<2xf32>) -> tensor<2xf32>
    %1 = func.call @twice(%i) : (tensor<2xf32>) -> tensor<2xf32>
    %2 = mesh.pcast %0 on @m mesh_axes = [0] to <unreduced> : tensor<2xf32>
    %3 = func.call @twice(%2) : (tensor<2xf32>) -> tensor<2xf32>
    %4 = mesh.all_reduce %3 on @m mesh_axes = [0] : tensor<2xf32> -> tensor<2xf32>
    mesh.yield %1, %4 : tensor<2xf32>, tensor<2xf32>
  } : (tensor<4xf32>, tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  return %r#0, %r#1 : tensor<2xf32>, tensor<2xf32>
}

func.func private @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = arith.addf %x, %x : tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: func @a_carry_is_widened
// CHECK:         scf.for
// CHECK:         } {manual_arguments = [#mesh.manual_type<>, #mesh.manual_type<varying = [1]>]
func.func @a_carry_is_widened(%split: tensor<6xf32>) -> tensor<6xf32> {
  %r = mesh.manual on @m manual_axes = [1] in_shardings = [<@m, [[1]]>] out_shardings = [<@m, [[1]]>]
      (%v: tensor<2xf32> = %split) {
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %ones = arith.constant dense<1.0> : tensor<2xf32>
    %total = scf.for %i = %c1 to %c4 step %c1 iter_args(%sum = %ones) -> tensor<2xf32> {
      %next = arith.addf %sum, %v : tensor<2xf32>
      scf.yield %next : tensor<2xf32>
    }
    mesh.yield %total : tensor<2xf32>
  } : (tensor<6xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}
