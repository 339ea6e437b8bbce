// RUN: mesh-opt %s --mesh-spmd=implicit-collectives=false --allow-unregistered-dialect \
// RUN:   --split-input-file --verify-diagnostics

mesh.cluster @m(shape = 2, names = ["x"])
func.func @implicit(%v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>})
    -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  // expected-error @below {{implicit collectives are off, but one is needed: result 0 is [x], needed [-]}}
  return %v : tensor<6xf32>
}

// -----

mesh.cluster @m(shape = 2)
func.func @no_rule() -> tensor<6xindex> {
  // expected-remark @below {{'tensor.generate' has no sharding rule, so every device runs all of it}}
  %v = tensor.generate {
  ^bb0(%i: index):
    tensor.yield %i : index
  } : tensor<6xindex>
  return %v : tensor<6xindex>
}

// -----

mesh.cluster @m(shape = 2)
func.func @effects(%v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) {
  // expected-error @below {{cannot partition 'other.print': it has no sharding rule and may have effects}}
  "other.print"(%v) : (tensor<6xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{cannot split dynamic dimension 0}}
func.func @dynamic_tensor(%v: tensor<?xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) {
  return
}

// -----

mesh.cluster @m(shape = 2x?)
// expected-error @below {{--mesh-bind-shape}}
func.func @dynamic_mesh(%v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) {
  return
}

// -----

mesh.cluster @two(shape = 2)
mesh.cluster @three(shape = 3)
// expected-error @below {{must have the same number of devices, but @two has 2 and @three has 3}}
func.func @two_sizes(%a: tensor<6xf32> {mesh.sharding = #mesh.shard<@two, [[0]]>},
                     %b: tensor<6xf32> {mesh.sharding = #mesh.shard<@three, [[0]]>}) {
  return
}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{cannot partition a pending `generic`}}
func.func @generic(%v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = generic[0]>}) {
  return
}

// -----

mesh.cluster @m(shape = 2)
func.func @too_large() {
  // expected-error @below {{64 bits}}
  %v = tensor.empty() : tensor<4294967296x4294967296xf32>
  return
}
