// RUN: mesh-opt %s --mesh-simplify --split-input-file | FileCheck %s
// test/python/test_simplify.py also runs each function before and after.

mesh.cluster @m(shape = 2x3)

// CHECK-LABEL: func @slice_of_reduce
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK-NEXT:    %[[R:.+]] = mesh.reduce_scatter %[[X]] on @m mesh_axes = [1, 0] reduction = <max> scatter_axis = 1 {mesh.reason = "why"} : tensor<2x6xi8> -> tensor<2x1xi32>
// CHECK-NEXT:    return %[[R]]
func.func @slice_of_reduce(%x: tensor<2x6xi8>) -> tensor<2x1xi32> {
  %0 = mesh.all_reduce %x on @m mesh_axes = [0, 1] reduction = <max> {mesh.reason = "why"} : tensor<2x6xi8> -> tensor<2x6xi32>
  %1 = mesh.all_slice %0 on @m mesh_axes = [1, 0] slice_axis = 1 : tensor<2x6xi32> -> tensor<2x1xi32>
  return %1 : tensor<2x1xi32>
}

// CHECK-LABEL: func @slice_over_another_axis
// CHECK-NEXT:    mesh.all_reduce
// CHECK-NEXT:    mesh.all_slice
func.func @slice_over_another_axis(%x: tensor<6xf32>) -> tensor<2xf32> {
  %0 = mesh.all_reduce %x on @m mesh_axes = [0] : tensor<6xf32> -> tensor<6xf32>
  %1 = mesh.all_slice %0 on @m mesh_axes = [1] slice_axis = 0 : tensor<6xf32> -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: func @whole_sum_is_needed_too
// CHECK-NEXT:    mesh.all_reduce
// CHECK-NEXT:    mesh.all_slice
func.func @whole_sum_is_needed_too(%x: tensor<6xf32>) -> (tensor<6xf32>, tensor<2xf32>) {
  %0 = mesh.all_reduce %x on @m mesh_axes = [1] : tensor<6xf32> -> tensor<6xf32>
  %1 = mesh.all_slice %0 on @m mesh_axes = [1] slice_axis = 0 : tensor<6xf32> -> tensor<2xf32>
  return %0, %1 : tensor<6xf32>, tensor<2xf32>
}

// CHECK-LABEL: func @only_some_devices_slice
// CHECK:         mesh.reduce_scatter
// CHECK-NEXT:    scf.if
func.func @only_some_devices_slice(%x: tensor<6xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %zero = arith.constant 0 : index
  %at = mesh.process_multi_index on @m axes = [1] : index
  %first = arith.cmpi eq, %at, %zero : index
  %0 = mesh.all_reduce %x on @m mesh_axes = [1] : tensor<6xf32> -> tensor<6xf32>
  %1 = scf.if %first -> tensor<2xf32> {
    %2 = mesh.all_slice %0 on @m mesh_axes = [1] slice_axis = 0 : tensor<6xf32> -> tensor<2xf32>
    scf.yield %2 : tensor<2xf32>
  } else {
    scf.yield %y : tensor<2xf32>
  }
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: func @gather_of_scatter
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK-NEXT:    %[[R:.+]] = mesh.all_reduce %[[X]] on @m mesh_axes = [1] :
// CHECK-NEXT:    return %[[R]]
func.func @gather_of_scatter(%x: tensor<6xf32>) -> tensor<6xf32> {
  %0 = mesh.reduce_scatter %x on @m mesh_axes = [1] scatter_axis = 0 : tensor<6xf32> -> tensor<2xf32>
  %1 = mesh.all_gather %0 on @m mesh_axes = [1] gather_axis = 0 : tensor<2xf32> -> tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: func @gather_of_scatter_in_another_order
// CHECK-NEXT:    mesh.reduce_scatter
// CHECK-NEXT:    mesh.all_gather
func.func @gather_of_scatter_in_another_order(%x: tensor<6xf32>) -> tensor<6xf32> {
  %0 = mesh.reduce_scatter %x on @m mesh_axes = [0, 1] scatter_axis = 0 : tensor<6xf32> -> tensor<1xf32>
  %1 = mesh.all_gather %0 on @m mesh_axes = [1, 0] gather_axis = 0 : tensor<1xf32> -> tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: func @inverses_cancel
// CHECK-SAME:    (%[[X:[^:]+]]: {{.*}} attributes {mesh.per_device = @m}
// CHECK-NEXT:    return %[[X]]
func.func @inverses_cancel(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = mesh.all_gather %x on @m mesh_axes = [1, 0] gather_axis = 1 : tensor<3x2xf32> -> tensor<3x12xf32>
  %1 = mesh.all_to_all %0 on @m mesh_axes = [1] split_axis = 0 concat_axis = 1 : tensor<3x12xf32> -> tensor<1x36xf32>
  %2 = mesh.all_to_all %1 on @m mesh_axes = [1] split_axis = 1 concat_axis = 0 : tensor<1x36xf32> -> tensor<3x12xf32>
  %3 = mesh.all_slice %2 on @m mesh_axes = [1, 0] slice_axis = 1 : tensor<3x12xf32> -> tensor<3x2xf32>
  return %3 : tensor<3x2xf32>
}

// CHECK-LABEL: func @not_inverses
// CHECK-NEXT:    mesh.all_gather
// CHECK-NEXT:    mesh.all_slice
// CHECK-NEXT:    mesh.all_gather
// CHECK-NEXT:    mesh.all_slice
// CHECK-NEXT:    mesh.all_to_all
// CHECK-NEXT:    mesh.all_to_all
func.func @not_inverses(%x: tensor<6x2xf32>) -> tensor<4x3xf32> {
  %0 = mesh.all_gather %x on @m mesh_axes = [0, 1] gather_axis = 1 : tensor<6x2xf32> -> tensor<6x12xf32>
  %1 = mesh.all_slice %0 on @m mesh_axes = [1, 0] slice_axis = 1 : tensor<6x12xf32> -> tensor<6x2xf32>
  %2 = mesh.all_gather %1 on @m mesh_axes = [1, 0] gather_axis = 1 : tensor<6x2xf32> -> tensor<6x12xf32>
  %3 = mesh.all_slice %2 on @m mesh_axes = [1, 0] slice_axis = 0 : tensor<6x12xf32> -> tensor<1x12xf32>
  %4 = mesh.all_to_all %3 on @m mesh_axes = [0] split_axis = 1 concat_axis = 0 : tensor<1x12xf32> -> tensor<2x6xf32>
  %5 = mesh.all_to_all %4 on @m mesh_axes = [0] split_axis = 1 concat_axis = 0 : tensor<2x6xf32> -> tensor<4x3xf32>
  return %5 : tensor<4x3xf32>
}

// CHECK-LABEL: func @adjacent_merge
// CHECK-NEXT:    mesh.all_gather {{.*}} mesh_axes = [1, 0] gather_axis = 0
// CHECK-NEXT:    mesh.all_slice {{.*}} mesh_axes = [0, 1] slice_axis = 1
// CHECK-NEXT:    mesh.reduce_scatter {{.*}} mesh_axes = [0, 1] scatter_axis = 0
// CHECK-NEXT:    mesh.shift {{.*}} offset = 2 rotate
// CHECK-NEXT:    mesh.all_reduce {{.*}} mesh_axes = [0, 1] reduction = <min>
// CHECK-NEXT:    return
func.func @adjacent_merge(%x: tensor<2x6xf32>) -> (tensor<2x1xf32>, tensor<2x1xf32>) {
  %0 = mesh.all_gather %x on @m mesh_axes = [0] gather_axis = 0 : tensor<2x6xf32> -> tensor<4x6xf32>
  %1 = mesh.all_gather %0 on @m mesh_axes = [1] gather_axis = 0 : tensor<4x6xf32> -> tensor<12x6xf32>
  %2 = mesh.all_slice %1 on @m mesh_axes = [0] slice_axis = 1 : tensor<12x6xf32> -> tensor<12x3xf32>
  %3 = mesh.all_slice %2 on @m mesh_axes = [1] slice_axis = 1 : tensor<12x3xf32> -> tensor<12x1xf32>
  %4 = mesh.reduce_scatter %3 on @m mesh_axes = [0] scatter_axis = 0 : tensor<12x1xf32> -> tensor<6x1xf32>
  %5 = mesh.reduce_scatter %4 on @m mesh_axes = [1] scatter_axis = 0 : tensor<6x1xf32> -> tensor<2x1xf32>
  %6 = mesh.shift %5 on @m mesh_axes = [1] shift_axis = 1 offset = 3 rotate : tensor<2x1xf32> -> tensor<2x1xf32>
  %7 = mesh.shift %6 on @m mesh_axes = [1] shift_axis = 1 offset = 1 rotate : tensor<2x1xf32> -> tensor<2x1xf32>
  %8 = mesh.shift %7 on @m mesh_axes = [1, 0] shift_axis = 1 offset = 1 rotate : tensor<2x1xf32> -> tensor<2x1xf32>
  %9 = mesh.all_reduce %8 on @m mesh_axes = [0] reduction = <min> : tensor<2x1xf32> -> tensor<2x1xf32>
  %10 = mesh.all_reduce %9 on @m mesh_axes = [1] reduction = <min> : tensor<2x1xf32> -> tensor<2x1xf32>
  return %8, %10 : tensor<2x1xf32>, tensor<2x1xf32>
}

// CHECK-LABEL: func @adjacent_but_different
// CHECK-COUNT-2: mesh.shift
// CHECK-COUNT-2: mesh.all_gather
// CHECK-COUNT-4: mesh.all_reduce
func.func @adjacent_but_different(%x: tensor<1x1xi8>) -> tensor<2x3xi32> {
  %0 = mesh.shift %x on @m mesh_axes = [1] shift_axis = 1 offset = 1 : tensor<1x1xi8> -> tensor<1x1xi8>
  %1 = mesh.shift %0 on @m mesh_axes = [1] shift_axis = 1 offset = -1 : tensor<1x1xi8> -> tensor<1x1xi8>
  %2 = mesh.all_gather %1 on @m mesh_axes = [0] gather_axis = 0 : tensor<1x1xi8> -> tensor<2x1xi8>
  %3 = mesh.all_gather %2 on @m mesh_axes = [1] gather_axis = 1 : tensor<2x1xi8> -> tensor<2x3xi8>
  %4 = mesh.all_reduce %3 on @m mesh_axes = [0] reduction = <max> : tensor<2x3xi8> -> tensor<2x3xi8>
  %5 = mesh.all_reduce %4 on @m mesh_axes = [1] : tensor<2x3xi8> -> tensor<2x3xi8>
  %6 = mesh.all_reduce %5 on @m mesh_axes = [1] : tensor<2x3xi8> -> tensor<2x3xi8>
  %7 = mesh.all_reduce %6 on @m mesh_axes = [0] : tensor<2x3xi8> -> tensor<2x3xi32>
  return %7 : tensor<2x3xi32>
}

// CHECK-LABEL: func @equal_but_for_their_reasons
// CHECK-NEXT:    %[[ALL:.+]] = mesh.all_gather {{.*}} mesh_axes = [0, 1] {{.*}} "first"
// CHECK-NEXT:    %[[OTHER:.+]] = mesh.all_gather {{.*}} mesh_axes = [1, 0]
// CHECK-NEXT:    return %[[ALL]], %[[ALL]], %[[OTHER]]
func.func @equal_but_for_their_reasons(%x: tensor<1xf32>) -> (tensor<6xf32>, tensor<6xf32>, tensor<6xf32>) {
  %0 = mesh.all_gather %x on @m mesh_axes = [0, 1] gather_axis = 0 {mesh.reason = "first"} : tensor<1xf32> -> tensor<6xf32>
  %1 = mesh.all_gather %x on @m mesh_axes = [0, 1] gather_axis = 0 {mesh.reason = "second"} : tensor<1xf32> -> tensor<6xf32>
  %2 = mesh.all_gather %x on @m mesh_axes = [1, 0] gather_axis = 0 : tensor<1xf32> -> tensor<6xf32>
  return %0, %1, %2 : tensor<6xf32>, tensor<6xf32>, tensor<6xf32>
}

// -----

mesh.cluster @m(shape = 2x3)

// Devices (0, 0) and (1, 1) exchange a message, between the two sums of one and
// before both of the other. Merged, each would wait for the other.
// CHECK-LABEL: func @a_message_in_between
// CHECK:         mesh.all_reduce {{.*}} mesh_axes = [0]
// CHECK:         mesh.all_reduce {{.*}} mesh_axes = [1]
func.func @a_message_in_between(%x: tensor<2xf32>) -> tensor<2xf32> {
  %zero = arith.constant 0 : index
  %four = arith.constant 4 : index
  %at = mesh.process_linear_index on @m : index
  %sends = arith.cmpi eq, %at, %zero : index
  %receives = arith.cmpi eq, %at, %four : index
  scf.if %receives {
    %got = mesh.recv %x on @m mesh_axes = [0, 1] : (tensor<2xf32>) -> tensor<2xf32>
  }
  %0 = mesh.all_reduce %x on @m mesh_axes = [0] : tensor<2xf32> -> tensor<2xf32>
  scf.if %sends {
    %sent = mesh.send %x on @m mesh_axes = [0, 1] destination = [1, 1] : (tensor<2xf32>) -> tensor<2xf32>
  }
  %1 = mesh.all_reduce %0 on @m mesh_axes = [1] : tensor<2xf32> -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
