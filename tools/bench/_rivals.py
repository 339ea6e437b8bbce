"""One workload, jitted by meshir and by JAX for the same mesh and shardings."""

import functools
import math
from typing import Any

import jax
import numpy as np

import meshir as mi
from _models import Spec, Workload

jax.config.update("jax_num_cpu_devices", 8)


def our_mesh(workload: Workload) -> mi.Mesh:
    return mi.Mesh(workload.mesh.values(), workload.mesh)


def their_sharding(workload: Workload, spec: Spec) -> jax.NamedSharding:
    shape = tuple(workload.mesh.values())
    devices = np.reshape(jax.devices()[: math.prod(shape)], shape)
    return jax.NamedSharding(jax.sharding.Mesh(devices, tuple(workload.mesh)), jax.P(*spec))


def ours(workload: Workload, backend: str | None = None) -> Any:
    return mi.jit(
        functools.partial(workload.model, np),
        mesh=our_mesh(workload),
        in_specs=[mi.P(*spec) for spec in workload.in_specs],
        out_specs=mi.P(*workload.out_spec),
        backend=backend,
    )


def theirs(workload: Workload) -> Any:
    return jax.jit(
        functools.partial(workload.model, jax.numpy),
        in_shardings=[their_sharding(workload, spec) for spec in workload.in_specs],
        out_shardings=their_sharding(workload, workload.out_spec),
    )


def our_program(workload: Workload) -> mi.Program:
    return ours(workload).trace(*[mi.ShapedArray(shape, np.float32) for shape in workload.shapes])


def our_executable(program: mi.Program) -> Any:
    """What XLA compiles of our per-device program."""
    executable = program.compile(backend="jax")
    shapes = tuple(port.local_shape for port in executable._signature.arguments)
    return executable._launcher.compiled(shapes).executable


def their_lowering(workload: Workload) -> Any:
    types = [jax.ShapeDtypeStruct(shape, np.float32) for shape in workload.shapes]
    return theirs(workload).lower(*types)


def placed_arguments(workload: Workload, backend: str | None = None) -> tuple[list[Any], list[Any]]:
    """The same random arguments on our devices and on JAX's."""
    rng, mesh = np.random.default_rng(0), our_mesh(workload)
    arrays = [rng.standard_normal(s, np.float32) / math.sqrt(s[-2]) for s in workload.shapes]
    pairs = list(zip(arrays, workload.in_specs, strict=True))
    return (
        [mi.device_put(x, mesh, mi.P(*spec), backend=backend) for x, spec in pairs],
        [jax.device_put(x, their_sharding(workload, spec)) for x, spec in pairs],
    )
