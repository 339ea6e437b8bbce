// RUN: mesh-opt %s --allow-unregistered-dialect --split-input-file --verify-diagnostics --mesh-spmd | FileCheck %s

mesh.cluster @m(shape = 3)
// CHECK-LABEL: func @pure_scalar_op_in_a_body
// CHECK-NOT:     mesh.all
// CHECK:         linalg.map {{.*}} ins(%arg0 : tensor<2xf32>)
func.func @pure_scalar_op_in_a_body(%x: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) -> tensor<6xf32> {
  %r = linalg.map ins(%x : tensor<6xf32>) outs(%x : tensor<6xf32>) (%e: f32, %o: f32) {
    %y = "own.erf"(%e) {mesh.rule = "->"} : (f32) -> f32
    linalg.yield %y : f32
  }
  return %r : tensor<6xf32>
}

// CHECK-LABEL: func @letter_in_only_one_result_stays_whole
// CHECK:         "own.normalize"{{.*}} : (tensor<2x9xf32>, f32) -> (tensor<2x9xf32>, tensor<2xf32>)
func.func @letter_in_only_one_result_stays_whole(%x: tensor<2x9xf32> {mesh.sharding = #mesh.shard<@m, [[], [0]]>}, %eps: f32) -> tensor<2xf32> {
  %r:2 = "own.normalize"(%x, %eps) {mesh.rule = "ab->ab,a"} : (tensor<2x9xf32>, f32) -> (tensor<2x9xf32>, tensor<2xf32>)
  return %r#1 : tensor<2xf32>
}

// CHECK: ml_program.global private mutable @state
ml_program.global private mutable @state(dense<0> : tensor<6xi64>) : tensor<6xi64>
// CHECK-LABEL: func @each_device_stores_the_whole_global
// CHECK:         %[[ALL:.+]] = mesh.all_gather
// CHECK:         ml_program.global_store @state = %[[ALL]] : tensor<6xi64>
func.func @each_device_stores_the_whole_global(%x: tensor<6xi64> {mesh.sharding = #mesh.shard<@m, [[0]]>}) {
  // expected-remark @below {{every device runs all of it}}
  ml_program.global_store @state = %x : tensor<6xi64>
  return
}

// -----

mesh.cluster @first(shape = 5)
mesh.cluster @m(shape = 3)
// CHECK: func private @kernel(tensor<2xf32>
func.func private @kernel(tensor<6xf32, #mesh.shard<@m, [[0]]>>) -> f32
// CHECK-LABEL: func @takes_the_mesh_of_its_callee
// CHECK-SAME:    mesh.per_device = @m
func.func @takes_the_mesh_of_its_callee(%x: tensor<6xf32>) -> f32 {
  %y = tensor.cast %x : tensor<6xf32> to tensor<6xf32, #mesh.shard<@m, [[0]]>>
  %r = call @kernel(%y) : (tensor<6xf32, #mesh.shard<@m, [[0]]>>) -> f32
  return %r : f32
}

// -----

mesh.cluster @m(shape = 3x2)
func.func private @kernel(tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>})
func.func @signature_on_a_manual_axis(%x: tensor<6xf32>) {
  mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[]]>] out_shardings = [] (%y: tensor<6xf32> = %x) {
    // expected-error @below {{is called where one of those axes is manual}}
    func.call @kernel(%y) : (tensor<6xf32>) -> ()
    mesh.yield
  } : (tensor<6xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 3)
func.func @rule_that_breaks_its_op(%x: tensor<6x4xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) -> tensor<6x2xf32> {
  // expected-error @below {{expected type}}
  // expected-error @below {{is not valid on the shards that its mesh.rule allows}}
  %r = tensor.extract_slice %x[0, 0] [6, 2] [1, 1] {mesh.rule = "a*->a*"} : tensor<6x4xf32> to tensor<6x2xf32>
  return %r : tensor<6x2xf32>
}

// -----

mesh.cluster @m(shape = 3)
func.func @rule_on_a_call_of_a_body(%x: tensor<6xf32>) {
  // expected-error @below {{mesh.rule on a call needs an external function}}
  call @rule_on_a_call_of_a_body(%x) {mesh.rule = "a->"} : (tensor<6xf32>) -> ()
  return
}
