// RUN: mesh-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: mesh.cluster @m(shape = 2x3x4x5, names = ["data", "model", "0", "a b"])
mesh.cluster @m(shape = 2x3x4x5, names = ["data", "model", "0", "a b"])
mesh.cluster @other(shape = 60x2, names = ["model", "data"])
// CHECK: (%{{.*}} {mesh.sharding = #mesh.shard<@m, {{\[}}[], [1, 0]], partial = max[2], reduced = [3]>})
func.func @names_become_numbers(%x: tensor<6x6xf32> {mesh.sharding = #mesh.shard<@m, [[], ["model", 0]], partial = max["0"], reduced = ["a b"]>}) {
  // CHECK: to <@other, {{\[}}[1]]>
  %0 = mesh.shard %x to <@other, [["data"]]> : tensor<6x6xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3, names = ["x", "y"])
// expected-error @below {{mesh @m has no axis "z"; its axes are ["x", "y"]}}
// expected-error @below {{failed to parse}}
#unknown = #mesh.shard<@m, [["z"]]>

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{mesh @m has no axis "x", since it has no `names`}}
#unnamed = #mesh.shard<@m, [[]], partial = sum["x"]>

// -----

// expected-error @below {{axis "x" is named before mesh.cluster @m is declared}}
#early = #mesh.shard<@m, [[]], reduced = ["x"]>
mesh.cluster @m(shape = 2, names = ["x"])

// -----

mesh.cluster @m(shape = 2, names = ["x"])
// expected-error @below {{mesh axis duplicated: 0}}
#twice = #mesh.shard<@m, [["x"], [0]]>
