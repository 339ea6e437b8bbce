"""Has JAX lower a function to StableHLO, and imports that."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import AbstractMesh, AxisType

from meshir._core.errors import Error
from meshir._core.foreign import Keys, TracedKeys, key_data
from meshir._core.mesh import Mesh
from meshir._frontends.numpy.operands import lift
from meshir._frontends.stablehlo.function import trace_module
from meshir._frontends.stablehlo.reader import read_module
from meshir._ops.context import active_reference, active_trace, current_trace
from meshir._ops.tracer import Tracer

_Result = TypeVar("_Result")


def _settings() -> tuple[object, ...]:
    """Those of JAX's options that change what a function computes."""
    names = (
        "enable_x64",
        "default_prng_impl",
        "threefry_partitionable",
        "default_matmul_precision",
    )
    return tuple(getattr(jax.config, f"jax_{name}") for name in names)


def _abstract_mesh(mesh: Mesh) -> contextlib.AbstractContextManager[object]:
    kinds = (AxisType.Auto,) * mesh.rank
    return jax.sharding.use_abstract_mesh(AbstractMesh(mesh.shape, mesh.axis_names, kinds))


def _concrete_mesh(mesh: Mesh) -> contextlib.AbstractContextManager[object]:
    """With too few devices each axis has size 1, which is enough for constraints."""
    shape = mesh.shape if jax.device_count() >= (mesh.size or 1) else (1,) * mesh.rank
    return jax.set_mesh(jax.make_mesh(shape, mesh.axis_names, (AxisType.Auto,) * mesh.rank))


def _with_mesh_if_needed(
    job: Callable[[], _Result], mesh: Mesh | None, enter: Callable[[Mesh], Any]
) -> _Result:
    """A bare `P` needs a mesh in the context, but one there refuses shardings on any other."""
    try:
        return job()
    except (RuntimeError, ValueError) as error:
        has_context = not jax.sharding.get_abstract_mesh().empty
        if "mesh" not in str(error) or has_context or not (mesh and mesh.size and mesh.axis_names):
            raise
    with enter(mesh):
        return job()


def _type_of(x: Tracer) -> Any:
    return jax.ShapeDtypeStruct(x.shape, jax.dtypes.canonicalize_dtype(x.dtype), weak_type=x.weak)


def _is_array(leaf: object) -> bool:
    return isinstance(leaf, Tracer | TracedKeys | np.ndarray | jax.Array)


def _trace(function: Callable[..., Any], arrays: list[Any], name: str) -> Any:
    trace = current_trace()
    trace.settings[_settings] = _settings()
    inputs = [lift(x if (data := key_data(x)) is None else data) for x in arrays]
    key_types = [None if key_data(x) is None else x.dtype for x in arrays]
    returned: list[Any] = []

    def on_integers(*values: Any) -> list[Any]:
        """Typed keys cross as the integers behind them."""
        pairs = zip(values, key_types, strict=True)
        given = [x if dtype is None else Keys(dtype).unflatten([x]) for x, dtype in pairs]
        leaves, structure = jax.tree.flatten(function(*given))
        returned[:] = structure, leaves
        results = [x for x in leaves if not _is_static(x)]
        return [x if (data := key_data(x)) is None else data for x in results]

    def lower() -> Any:
        # Otherwise a product that asks for no precision would look like one that asks for little.
        with jax.default_matmul_precision(jax.config.jax_default_matmul_precision or "highest"):
            traced = jax.jit(lambda *xs: on_integers(*xs), keep_unused=True).trace(*types)
        return traced.lower(lowering_platforms=("cpu",)).compiler_ir("stablehlo")

    types = list(map(_type_of, inputs))
    module = read_module(_with_mesh_if_needed(lower, trace.mesh, _abstract_mesh), name)
    if len(module.main.body.arguments) != len(inputs):
        raise Error(f"{name} has effects or hoisted constants, which from_jax does not support")
    arguments = [lift(x, type.dtype) for x, type in zip(inputs, types, strict=True)]
    results = iter(trace_module(module, arguments))

    def result_for(leaf: Any) -> Any:
        if _is_static(leaf):
            return leaf
        dtype = getattr(leaf, "dtype", None)
        is_key = dtype is not None and jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)
        return TracedKeys(next(results), dtype) if is_key else next(results)

    structure, leaves = returned
    return structure.unflatten(map(result_for, leaves))


def _is_static(leaf: object) -> bool:
    """Such as the activation that an Equinox layer holds."""
    return isinstance(leaf, str) or (callable(leaf) and not _is_array(leaf))


def _as_numpy(leaf: Any) -> Any:
    return leaf if _is_static(leaf) or key_data(leaf) is not None else np.asarray(leaf)


def call(fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    leaves, structure = jax.tree.flatten((args, kwargs))
    # All else, such as a static argument, reaches `fn` as it is.
    places = [i for i, leaf in enumerate(leaves) if _is_array(leaf)]

    def on_arrays(*values: object) -> Any:
        given = dict(zip(places, values, strict=True))
        args, kwargs = structure.unflatten(given.get(*item) for item in enumerate(leaves))
        return fn(*args, **kwargs)

    if active_trace() is not None:
        return _trace(on_arrays, [leaves[i] for i in places], getattr(fn, "__name__", "it"))

    def run() -> Any:
        return jax.tree.map(_as_numpy, on_arrays(*[jax.numpy.asarray(leaves[i]) for i in places]))

    reference = active_reference()
    return _with_mesh_if_needed(run, reference.mesh if reference else None, _concrete_mesh)
