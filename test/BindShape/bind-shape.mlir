// RUN: mesh-opt %s --mesh-bind-shape='mesh=m shape=2,4,3' | FileCheck %s
// RUN: mesh-opt %s --mesh-bind-shape='shape=2,4,3' | FileCheck %s
// RUN: mesh-opt %s --mesh-bind-shape='mesh=@m shape=?,4,?' --mesh-bind-shape='shape=2,?,3' | FileCheck %s

// CHECK: mesh.cluster @fixed(shape = 24)
// CHECK: mesh.cluster @m(shape = 2x4x3, names = ["x", "y", "z"])
mesh.cluster @fixed(shape = 24)
mesh.cluster @m(shape = 2x?x?, names = ["x", "y", "z"])

// CHECK: mesh.all_slice {{.*}} : tensor<8xf32> -> tensor<?xf32>
func.func @f(%x: tensor<8xf32>) -> tensor<?xf32> {
  %y = mesh.all_slice %x on @m mesh_axes = [1] slice_axis = 0 : tensor<8xf32> -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// DEFINE: %{refuse} = not mesh-opt %s 2>&1
// RUN: %{refuse} --mesh-bind-shape='mesh=n shape=2' | FileCheck %s --check-prefix=NAME
// NAME: error: there is no mesh @n; give one of mesh=fixed, mesh=m
// RUN: %{refuse} --mesh-bind-shape='shape=2x4x3' | FileCheck %s --check-prefix=RANK
// RANK: error: mesh @m has 3 axes, but the shape to bind has 1
// RUN: %{refuse} --mesh-bind-shape='shape=3,4,3' | FileCheck %s --check-prefix=STATIC
// STATIC: error: cannot bind axis x of mesh @m to '3': it has size 2
// RUN: %{refuse} --mesh-bind-shape='shape=2,0,3' | FileCheck %s --check-prefix=SIZE
// RUN: %{refuse} --mesh-bind-shape='shape=2,-9223372036854775808,3' | FileCheck %s --check-prefix=SIZE
// RUN: %{refuse} --mesh-bind-shape='shape=2,four,3' | FileCheck %s --check-prefix=SIZE
// SIZE: error: cannot bind axis y of mesh @m to '{{.*}}': a size is a positive integer or ?
// RUN: %{refuse} --mesh-bind-shape='shape=2,65536,65536' | FileCheck %s --check-prefix=LIMIT
// LIMIT: has more devices than the limit
// RUN: %{refuse} --mesh-bind-shape='shape=2,3,3' | FileCheck %s --check-prefix=USER
// USER: error: Operand dimension size 8 is not divisible by collective device group size 3
