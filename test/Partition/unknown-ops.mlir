// RUN: mesh-opt %s -split-input-file -allow-unregistered-dialect -verify-diagnostics --mesh-spmd | FileCheck %s

mesh.cluster @m(shape = 3)
func.func @the_op_in_a_body_is_blamed(%a: tensor<6xf32>) -> tensor<6xf32> {
  // expected-note @below {{in this 'linalg.map'}}
  %0 = linalg.map ins(%a : tensor<6xf32>) outs(%a : tensor<6xf32>) (%x: f32, %old: f32) {
    // expected-error @below {{cannot partition 'own.swish': it may have effects}}
    %y = "own.swish"(%x) : (f32) -> f32
    linalg.yield %y : f32
  }
  return %0 : tensor<6xf32>
}

// -----

mesh.cluster @m(shape = 3x1)
func.func private @kernel(tensor<2xf32>) -> tensor<2xf32>

// CHECK-LABEL: func @where_every_axis_is_manual_no_rule_is_needed
// CHECK-NEXT:    %[[A:.+]] = "own.swish"(%arg0) : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT:    %[[B:.+]] = call @kernel(%[[A]])
// CHECK-NEXT:    return %[[B]]
func.func @where_every_axis_is_manual_no_rule_is_needed(%a: tensor<6xf32>) -> tensor<6xf32> {
  %0 = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>] out_shardings = [<@m, [[0]]>]
      (%block: tensor<2xf32> = %a) {
    %1 = "own.swish"(%block) : (tensor<2xf32>) -> tensor<2xf32>
    %2 = func.call @kernel(%1) : (tensor<2xf32>) -> tensor<2xf32>
    mesh.yield %2 : tensor<2xf32>
  } : (tensor<6xf32>) -> tensor<6xf32>
  return %0 : tensor<6xf32>
}

// -----

mesh.cluster @m(shape = 3)

// CHECK-LABEL: func @vectors_are_gathered_to_be_summed
// CHECK:         mesh.all_gather
// CHECK:         linalg.reduce {{.*}}tensor<7xvector<4xi8>>
func.func @vectors_are_gathered_to_be_summed(
    %a: tensor<7xvector<4xi8>> {mesh.sharding = #mesh.shard<@m, [[0]]>},
    %init: tensor<vector<4xi8>>) -> tensor<vector<4xi8>> {
  %0 = linalg.reduce { arith.addi } ins(%a : tensor<7xvector<4xi8>>)
      outs(%init : tensor<vector<4xi8>>) dimensions = [0]
  return %0 : tensor<vector<4xi8>>
}
