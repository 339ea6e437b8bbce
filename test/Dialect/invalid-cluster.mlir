// RUN: mesh-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{'mesh.cluster' op rank of cluster is expected to be a positive integer}}
mesh.cluster @m(shape = [])

// -----

// expected-error @below {{has 17 axes, but the limit is 16}}
mesh.cluster @m(shape = 1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1)

// -----

// expected-error @below {{custom op 'mesh.cluster' Failed parsing dimension list. Did you mean an empty list? It must be denoted by "[]".}}
mesh.cluster @m(shape = -1)

// -----

// expected-error @below {{'mesh.cluster' op dimension size of a mesh cluster is expected to be non-negative or dynamic}}
"mesh.cluster"() <{shape = array<i64: -1>, sym_name = "m"}> : () -> ()

// -----

// A group of no devices would make later checks divide by zero.
// expected-error @below {{axis 1 has size 0; a size must be positive or `?`}}
mesh.cluster @m(shape = 2x0)

// -----

// expected-error @below {{has more devices than the limit of 2147483647}}
mesh.cluster @m(shape = 65536x?x32768)

// -----

// expected-error @below {{has more devices than the limit of 2147483647}}
mesh.cluster @m(shape = 4x4611686018427387904)

// -----

// expected-error @below {{has 2 axes, but 1 names}}
mesh.cluster @m(shape = 2x3, names = ["x"])

// -----

// expected-error @below {{axis names must be distinct and not empty, but has ["x", "x"]}}
mesh.cluster @m(shape = 2x3, names = ["x", "x"])

// -----

// expected-error @below {{axis names must be distinct and not empty, but has [""]}}
mesh.cluster @m(shape = 2, names = [""])

// -----

// expected-error @below {{no longer takes `rank` and `dim_sizes`; write `shape = 2x3x?`}}
mesh.cluster @m(rank = 3, dim_sizes = 2x3)

// -----

// expected-error @below {{write `shape = ?x4`}}
mesh.cluster @m(rank = 2, dim_sizes = [0, 4])

// -----

// expected-error @below {{write `shape = ?x?`}}
mesh.cluster @m(rank = 2)

// -----

// expected-error @below {{write `shape = 2x?`}}
mesh.cluster @m(dim_sizes = 2x?)

// -----

mesh.cluster @m(shape = 2x3)
func.func @unknown_mesh() {
  // expected-error @below {{Undefined required mesh symbol "other".}}
  %0 = mesh.process_linear_index on @other : index
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @not_a_mesh() {
  // expected-error @below {{Undefined required mesh symbol "not_a_mesh".}}
  %0 = mesh.cluster_shape @not_a_mesh : index
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @repeats_come_before_range() {
  // expected-error @below {{Mesh axes contains duplicate elements.}}
  %0:3 = mesh.cluster_shape @m axes = [7, 0, 0] : index, index, index
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @axis_past_rank() {
  // expected-error @below {{0-based mesh axis index 2 is out of bounds. The referenced mesh "m" is of rank 2.}}
  %0 = mesh.process_multi_index on @m axes = [2] : index
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @too_many_results() {
  // expected-error @below {{Unexpected number of results 2. Expected 1.}}
  %0:2 = mesh.cluster_shape @m axes = [0] : index, index
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @too_few_results() {
  // expected-error @below {{Unexpected number of results 1. Expected 2.}}
  %0 = mesh.process_multi_index on @m : index
  return
}
