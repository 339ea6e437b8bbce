// RUN: mesh-opt %s --split-input-file --verify-diagnostics

mesh.cluster @m(shape = 2x3)
func.func @missing_axis(%x: tensor<6x4xf32>) {
  // expected-error @below {{0-based mesh axis index 2 is out of bounds.}}
  mesh.manual on @m manual_axes = [2] in_shardings = [<@m, [[0]]>] out_shardings = []
      (%block: tensor<3x4xf32> = %x) {
    mesh.yield
  } : (tensor<6x4xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @other_terminator(%x: tensor<6x4xf32>) {
  // expected-error @below {{body must end in mesh.yield}}
  mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>] out_shardings = []
      (%block: tensor<3x4xf32> = %x) {
    ub.unreachable
  } : (tensor<6x4xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @missing_in_sharding(%x: tensor<6x4xf32>) {
  // expected-error @below {{has 1 operands, but 0 in_shardings and 1 block arguments}}
  mesh.manual on @m manual_axes = [0] in_shardings = [] out_shardings = []
      (%block: tensor<3x4xf32> = %x) {
    mesh.yield
  } : (tensor<6x4xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @missing_yielded_value(%x: tensor<6x4xf32>) {
  // expected-error @below {{has 1 results, but 1 out_shardings and 0 yielded values}}
  %0 = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>] out_shardings = [<@m, [[0]]>]
      (%block: tensor<3x4xf32> = %x) {
    mesh.yield
  } : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
mesh.cluster @n(shape = 6)
func.func @sharding_on_another_mesh(%x: tensor<6x4xf32>) {
  // expected-error @below {{operand 0: the sharding is on @n, but the region is on @m}}
  mesh.manual on @m manual_axes = [0] in_shardings = [<@n, [[0]]>] out_shardings = []
      (%block: tensor<3x4xf32> = %x) {
    mesh.yield
  } : (tensor<6x4xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @free_before_manual(%x: tensor<6x4xf32>) {
  // expected-error @below {{dimension 0 must have all manual axes come before free axes}}
  mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[1, 0]]>] out_shardings = []
      (%block: tensor<3x4xf32> = %x) {
    mesh.yield
  } : (tensor<6x4xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @uneven_block(%x: tensor<6x4xf32>) {
  // expected-error @below {{size 4 of dimension 1 is not divisible by the manual axes size 3}}
  mesh.manual on @m manual_axes = [1] in_shardings = [<@m, [[], [1]]>] out_shardings = []
      (%block: tensor<3x4xf32> = %x) {
    mesh.yield
  } : (tensor<6x4xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @wrong_block(%x: tensor<6x4xf32>) {
  // expected-error @below {{operand 0: the body must see 'tensor<6x4xf32>' as 'tensor<3x4xf32>', but has 'tensor<6x4xf32>'}}
  mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>] out_shardings = []
      (%block: tensor<6x4xf32> = %x) {
    mesh.yield
  } : (tensor<6x4xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @wrong_yielded_block(%x: tensor<6x4xf32>) {
  // expected-error @below {{result 0: the body must see 'tensor<6x4xf32>' as 'tensor<6x2xf32>'}}
  %0 = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>] out_shardings = [<@m, [[], [0]]>]
      (%block: tensor<3x4xf32> = %x) {
    mesh.yield %block : tensor<3x4xf32>
  } : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @sharding_on_a_manual_axis(%x: tensor<6x4xf32>) {
  // expected-note @below {{that region is here}}
  mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>] out_shardings = []
      (%block: tensor<3x4xf32> = %x) {
    // expected-error @below {{mentions axis 0, which is already bound by a parent mesh.manual}}
    %0 = mesh.shard %block to <@m, [[0]]> : tensor<3x4xf32>
    mesh.yield
  } : (tensor<6x4xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @axis_taken_twice(%x: tensor<6x4xf32>) {
  // expected-note @below {{that region is here}}
  mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>] out_shardings = []
      (%block: tensor<3x4xf32> = %x) {
    // expected-error @below {{mentions axis 0, which is already bound by a parent mesh.manual}}
    mesh.manual on @m manual_axes = [0] in_shardings = [] out_shardings = [] () {
      mesh.yield
    } : () -> ()
    mesh.yield
  } : (tensor<6x4xf32>) -> ()
  return
}

// -----

mesh.cluster @m(shape = 2x3)
mesh.cluster @n(shape = 6)
func.func @nested_on_another_mesh(%x: tensor<6x4xf32>) {
  // expected-note @below {{that region is here}}
  mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>] out_shardings = []
      (%block: tensor<3x4xf32> = %x) {
    // expected-error @below {{is on mesh @n, but a parent mesh.manual is on @m}}
    mesh.manual on @n manual_axes = [0] in_shardings = [] out_shardings = [] () {
      mesh.yield
    } : () -> ()
    mesh.yield
  } : (tensor<6x4xf32>) -> ()
  return
}
