// The generic form is upstream's: these names and storage types are public.
// RUN: mesh-opt %s --mlir-print-op-generic | FileCheck %s
// RUN: mesh-opt %s --mlir-print-op-generic | mesh-opt --mlir-print-op-generic | FileCheck %s

// CHECK: "mesh.cluster"() <{shape = array<i64: 2, -9223372036854775808, 4>, sym_name = "m"}> : () -> ()
mesh.cluster @m(shape = 2x?x4)

func.func @f(%x: tensor<8x4xf32>, %i: index) {
  // CHECK: "mesh.gather"(%arg0, %arg1) <{gather_axis = 1 : index, mesh = @m, mesh_axes = array<i16: 0, 2>, root = array<i64: 1, -9223372036854775808>}>
  %0 = mesh.gather %x on @m mesh_axes = [0, 2] gather_axis = 1 root = [1, %i]
      : (tensor<8x4xf32>, index) -> tensor<8x32xf32>
  // CHECK: "mesh.all_reduce"(%arg0) <{mesh = @m, mesh_axes = array<i16>, reduction = #mesh.partial<sum>}>
  %1 = "mesh.all_reduce"(%x) <{mesh = @m}> : (tensor<8x4xf32>) -> tensor<8x4xf32>
  // CHECK: "mesh.shift"(%arg0) <{mesh = @m, mesh_axes = array<i16: 2>, offset = -1 : i64, rotate, shift_axis = 2 : index}>
  %2 = mesh.shift %x on @m mesh_axes = [2] shift_axis = 2 offset = -1 rotate
      : tensor<8x4xf32> -> tensor<8x4xf32>
  // CHECK{LITERAL}: "mesh.shard"(%arg0) <{annotate_for_users, shard = #mesh.shard<@m, [[0]]>}>
  %3 = mesh.shard %x to <@m, [[0]]> annotate_for_users : tensor<8x4xf32>
  // CHECK: "mesh.cluster_shape"() <{axes = array<i16: 1>, mesh = @m}> : () -> index
  %4 = mesh.cluster_shape @m axes = [1] : index
  return
}
