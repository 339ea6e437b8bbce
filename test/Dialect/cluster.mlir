// RUN: mesh-opt %s --verify-roundtrip | FileCheck %s

// CHECK: mesh.cluster @line(shape = 4)
mesh.cluster @line(shape = 4)
// CHECK: mesh.cluster @unknown(shape = ?)
mesh.cluster @unknown(shape = ?)
// CHECK: mesh.cluster @m(shape = 2x?x4)
mesh.cluster @m(shape = 2x?x4)
// CHECK: mesh.cluster @named(shape = ?x1, names = ["data", "a \22b\22"]) {note = 1 : i64}
mesh.cluster @named(shape = ?x1, names = ["data", "a \"b\""]) {note = 1}
// CHECK: mesh.cluster @most_axes(shape = 1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x2)
mesh.cluster @most_axes(shape = 1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x2)
// CHECK: mesh.cluster @most_devices(shape = 2147483647)
mesh.cluster @most_devices(shape = 2147483647)

// CHECK-LABEL: func @queries
func.func @queries() {
  // CHECK-NEXT: %{{.+}}:3 = mesh.cluster_shape @m : index, index, index
  %0:3 = mesh.cluster_shape @m : index, index, index
  // CHECK-NEXT: %{{.+}}:3 = mesh.cluster_shape @m : index, index, index
  %1:3 = mesh.cluster_shape @m axes = [] : index, index, index
  // CHECK-NEXT: %{{.+}}:2 = mesh.cluster_shape @m axes = [2, 0] : index, index
  %2:2 = mesh.cluster_shape @m axes = [2, 0] : index, index
  // CHECK-NEXT: %{{.+}}:3 = mesh.process_multi_index on @m : index, index, index
  %3:3 = mesh.process_multi_index on @m axes = [] : index, index, index
  // CHECK-NEXT: = mesh.process_multi_index on @m axes = [1] : index
  %4 = mesh.process_multi_index on @m axes = [1] : index
  // CHECK-NEXT: = mesh.process_linear_index on @m : index
  %5 = mesh.process_linear_index on @m : index
  return
}
