// RUN: mesh-opt %s --split-input-file --verify-diagnostics

mesh.cluster @m(shape = 2x3)
// expected-error @below {{Undefined required mesh symbol "other".}}
func.func private @unknown_mesh(tensor<6xf32> {mesh.sharding = #mesh.shard<@other, [[0]]>})

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{0-based mesh axis index 2 is out of bounds.}}
func.func private @missing_axis() -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[2]]>})

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{has 2 entries, but the tensor has rank 1}}
func.func private @too_many_entries(tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[], [0]]>})

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{argument 1: mesh.sharding must be a #mesh.shard, but is 1}}
func.func private @not_a_sharding(f32, tensor<6xf32> {mesh.sharding = 1})

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{result 0: mesh.sharding needs a ranked tensor, but the type is 'f32'}}
func.func private @scalar() -> (f32 {mesh.sharding = #mesh.shard<@m, [[]]>})

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{mesh.unsigned takes no value and needs integers}}
func.func private @unsigned_floats(tensor<6xf32> {mesh.unsigned})

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{unknown attribute mesh.shard; expected mesh.sharding}}
func.func private @misspelt(tensor<6xf32> {mesh.shard = #mesh.shard<@m, [[0]]>})

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{mesh.sharding belongs on a function's argument or result}}
func.func private @misplaced() attributes {mesh.sharding = #mesh.shard<@m, [[0]]>}

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{mesh.per_device must be on a function and name a mesh}}
func.func private @per_device_unit() attributes {mesh.per_device}

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{Undefined required mesh symbol "other".}}
func.func private @per_device_unknown() attributes {mesh.per_device = @other}

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{mesh.reason must be a string}}
func.func private @reason() attributes {mesh.reason = 1}

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{mesh.global_type must be a ranked tensor type, and needs mesh.sharding}}
func.func private @global_type_alone(tensor<3xf32> {mesh.global_type = tensor<6xf32>})

// -----

mesh.cluster @m(shape = 2x3)
// expected-error @below {{a shard of 'tensor<7xf32>' is 'tensor<4xf32>', not 'tensor<3xf32>'}}
func.func private @wrong_shard(
    tensor<3xf32> {mesh.global_type = tensor<7xf32>, mesh.sharding = #mesh.shard<@m, [[0]]>})
    attributes {mesh.per_device = @m}
