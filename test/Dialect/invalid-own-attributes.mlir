// RUN: mesh-opt %s --split-input-file --verify-diagnostics

mesh.cluster @m(shape = 2)
// expected-error @below {{must be a string}}
func.func private @f(tensor<6x4xf32>, tensor<4xf32>) -> tensor<6xf32> attributes {mesh.rule = 1}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{expected one `->`}}
func.func private @f(tensor<6x4xf32>, tensor<4xf32>) -> tensor<6xf32> attributes {mesh.rule = "ab,b"}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{expected a term for each of 2 tensor operands, but it has 1}}
func.func private @f(tensor<6x4xf32>, tensor<4xf32>) -> tensor<6xf32> attributes {mesh.rule = "ab->a"}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{expected a term for each of 1 tensor results, but it has 2}}
func.func private @f(tensor<6x4xf32>, tensor<4xf32>) -> tensor<6xf32> attributes {mesh.rule = "ab,b->a,a"}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{`abc` has 3 dimensions, but operand 0 is}}
func.func private @f(tensor<6x4xf32>, tensor<4xf32>) -> tensor<6xf32> attributes {mesh.rule = "abc,b->a"}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{the term of operand 1 may hold only letters and `*`}}
func.func private @f(tensor<6x4xf32>, tensor<4xf32>) -> tensor<6xf32> attributes {mesh.rule = "ab,1->a"}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{`a` appears twice in operand 0}}
func.func private @f(tensor<6x4xf32>, tensor<4xf32>) -> tensor<6xf32> attributes {mesh.rule = "aa,*->a"}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{`b` is 4 in operand 0, but 6 in result 0}}
func.func private @f(tensor<6x4xf32>, tensor<4xf32>) -> tensor<6xf32> attributes {mesh.rule = "ab,b->b"}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{@f is partitioned by its body}}
func.func @f() attributes {mesh.rule = "->"} {
  return
}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{has both mesh.rule and shardings}}
func.func private @f(tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) attributes {mesh.rule = "a->"}

// -----

mesh.cluster @m(shape = 2)
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{computes nothing that mesh.rule could describe}}
  %0 = mesh.shard %x to <@m, [[0]]> {mesh.rule = "a->a"} : tensor<4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{be dense elements or a resource of 'tensor<2xi8>'}}
func.func private @f(tensor<2xi8> {mesh.constant = dense<1> : tensor<3xi8>})

// -----

mesh.cluster @m(shape = 2)
// expected-error @below {{arguments with mesh.constant must come last}}
func.func private @f(tensor<2xi8> {mesh.constant = dense<1> : tensor<2xi8>}, i8)
