// RUN: mesh-opt %s --mesh-lower-process-index | FileCheck %s

mesh.cluster @m(shape = 2x?x3)

// CHECK-LABEL: func @some_axes
// CHECK-NEXT:    %[[INDEX:.+]] = mesh.process_linear_index on @m
// CHECK-NEXT:    %[[SHAPE:.+]]:3 = mesh.cluster_shape @m : index, index, index
// CHECK-NEXT:    %[[AT:.+]]:3 = affine.delinearize_index %[[INDEX]] into (%[[SHAPE]]#0, %[[SHAPE]]#1, %[[SHAPE]]#2)
// CHECK-NEXT:    return %[[AT]]#2, %[[AT]]#0
func.func @some_axes() -> (index, index) {
  %0:2 = mesh.process_multi_index on @m axes = [2, 0] : index, index
  return %0#0, %0#1 : index, index
}

// CHECK-LABEL: func @all_axes
// CHECK:         %[[AT:.+]]:3 = affine.delinearize_index
// CHECK-NEXT:    return %[[AT]]#0, %[[AT]]#1, %[[AT]]#2
func.func @all_axes() -> (index, index, index) {
  %0:3 = mesh.process_multi_index on @m : index, index, index
  return %0#0, %0#1, %0#2 : index, index, index
}

// CHECK-LABEL: func @manual_region
// CHECK:         mesh.process_multi_index
func.func @manual_region() -> tensor<2xindex> {
  %0 = mesh.manual on @m manual_axes = [0] in_shardings = [] out_shardings = [<@m, [[0]]>] () {
    %i = mesh.process_multi_index on @m axes = [0] : index
    %block = tensor.from_elements %i : tensor<1xindex>
    mesh.yield %block : tensor<1xindex>
  } : () -> tensor<2xindex>
  return %0 : tensor<2xindex>
}
