// RUN: mesh-opt %s --mesh-bind-shape='shape=2' --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: mesh.cluster @only(shape = 2)
mesh.cluster @only(shape = 2)

// -----

// expected-error @+1 {{cannot tell which mesh to bind; give one of mesh=a, mesh=c}}
module {
  mesh.cluster @a(shape = ?)
  mesh.cluster @b(shape = 2)
  mesh.cluster @c(shape = ?)
}

// -----

// expected-error @+1 {{there is no mesh.cluster to bind}}
module {}
