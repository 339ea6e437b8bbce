"""Gives JAX the mesh of a trace, if the function needs one."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax.sharding import AbstractMesh, AxisType

from meshir._core.mesh import Mesh, layout_of
from meshir._ops.tracer import Tracer

_Result = TypeVar("_Result")
_Context = contextlib.AbstractContextManager[object]


def abstract_mesh(mesh: Mesh, kind: AxisType) -> _Context:
    kinds = (kind,) * mesh.rank
    # A `shard_map` on real devices refuses a context that does not name their kind.
    if kind == AxisType.Explicit and jax.device_count() >= (mesh.size or 1):
        real = jax.make_mesh(mesh.shape, mesh.axis_names, kinds)
        return jax.sharding.use_abstract_mesh(real.abstract_mesh)
    return jax.sharding.use_abstract_mesh(AbstractMesh(mesh.shape, mesh.axis_names, kinds))


def concrete_mesh(mesh: Mesh, kind: AxisType) -> _Context:
    """With too few devices each axis has size 1, which is enough for constraints."""
    shape = mesh.shape if jax.device_count() >= (mesh.size or 1) else (1,) * mesh.rank
    return jax.set_mesh(jax.make_mesh(shape, mesh.axis_names, (kind,) * mesh.rank))


def in_some_context(
    job: Callable[[], _Result], mesh: Mesh | None, enter: Callable[[Mesh, AxisType], _Context]
) -> _Result:
    """Tries `job` as it is, then under `mesh` with automatic axes, then with explicit ones.

    A bare `P` needs a mesh in the context, but one there refuses shardings on any other.
    """
    if not (mesh and mesh.size and mesh.axis_names and jax.sharding.get_abstract_mesh().empty):
        return job()
    errors = []
    for kind in (None, AxisType.Auto, AxisType.Explicit):
        try:
            with contextlib.nullcontext() if kind is None else enter(mesh, kind):
                return job()
        # JAX has no class for these.
        except Exception as error:
            if not any(word in str(error).lower() for word in ("mesh", "shard")):
                raise
            errors.append(error)
    raise errors[1] if "context" in str(errors[0]) else errors[0]


def type_of(x: Tracer, mesh: Mesh) -> Any:
    """Along explicit axes JAX's types hold the layout, and one without it means replicated."""
    context, sharding = jax.sharding.get_abstract_mesh(), None
    if context.explicit_axes and x.spec is not None and (names := mesh.axis_names):
        dims = [
            tuple(names[axis] for axis in axes if names[axis] in context.explicit_axes) or None
            for axes in layout_of(mesh, x.spec, x.ndim).split
        ]
        sharding = jax.NamedSharding(context, jax.P(*dims))
    dtype = jax.dtypes.canonicalize_dtype(x.dtype)
    return jax.ShapeDtypeStruct(x.shape, dtype, sharding=sharding, weak_type=x.weak)
