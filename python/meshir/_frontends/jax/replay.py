"""Makes a function's jaxpr, and runs its equations on traced values."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal
from jax.interpreters.partial_eval import dce_jaxpr

from meshir._core.errors import PACKAGE_FOLDER, Error, manual_page
from meshir._core.types import as_dtype
from meshir._frontends.jax import arrays, control, elementwise, lookups
from meshir._frontends.numpy.operands import lift
from meshir._ops.context import active_trace, current_trace
from meshir._ops.tracer import Tracer

# A rule takes an equation's operands, then its parameters and its first result's `dtype`.
RULES: dict[str, Callable[..., Any]] = (
    arrays.RULES | control.RULES | elementwise.RULES | lookups.RULES
)

_Line = tuple[str, int] | None
# A jaxpr that is called from many places is prepared once for each line.
_Prepared = dict[Any, "_Subprogram"]
_LIBRARIES = (os.path.join(jax.__path__[0], ""), PACKAGE_FOLDER)


def _uses_x64() -> bool:
    return bool(jax.config.jax_enable_x64)


def call(fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    leaves, structure = jax.tree.flatten((args, kwargs))
    # All else, such as a static argument, reaches `fn` as it is.
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, Tracer | np.ndarray)]

    def on_arrays(*values: object) -> Any:
        given = dict(zip(places, values, strict=True))
        args, kwargs = structure.unflatten(given.get(*item) for item in enumerate(leaves))
        return fn(*args, **kwargs)

    if active_trace() is None:
        return jax.tree.map(np.asarray, on_arrays(*[jax.numpy.asarray(leaves[i]) for i in places]))

    current_trace().settings[_uses_x64] = _uses_x64()
    inputs = [lift(leaves[i]) for i in places]
    types = [jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak) for x in inputs]
    closed, results = jax.make_jaxpr(on_arrays, return_shape=True)(*types)
    live, _ = dce_jaxpr(closed.jaxpr, [True] * len(closed.out_avals), instantiate=True)
    outputs = _Subprogram(live, closed.consts, None, {})(*inputs)
    return jax.tree.structure(results).unflatten(outputs)


def _user_line(equation: JaxprEqn) -> _Line:
    traceback = equation.source_info.traceback
    for code, offset in zip(*(traceback.raw_frames() if traceback else ()), strict=True):
        if not code.co_filename.startswith(_LIBRARIES):
            return code.co_filename, traceback.code_addr2line(code, offset)
    return None


def _as_callable(parameter: object, line: _Line, prepared: _Prepared) -> Any:
    """Replaces the jaxprs in a parameter, whichever primitive it belongs to."""
    if type(parameter) is tuple:
        return tuple(_as_callable(item, line, prepared) for item in parameter)
    if not isinstance(parameter, ClosedJaxpr | Jaxpr):
        return parameter
    is_closed = isinstance(parameter, ClosedJaxpr)
    jaxpr, constants = (parameter.jaxpr, parameter.consts) if is_closed else (parameter, [])
    key = jaxpr, line, *map(id, constants)
    if key not in prepared:
        prepared[key] = _Subprogram(jaxpr, constants, line, prepared)
    return prepared[key]


def _as_value(value: object, variable: Any) -> Any:
    """`value` in the type of `variable`. Known scalars stay known, to be used in op bodies."""
    dtype = as_dtype(variable.aval.dtype)
    if isinstance(value, Tracer):
        return lift(value, dtype)
    array = np.asarray(value).astype(dtype, copy=False)
    return lift(array) if array.ndim else array


class _Step(NamedTuple):
    equation: JaxprEqn
    rule: Callable[..., Any]
    line: _Line


def _prepare(equation: JaxprEqn, caller: _Line, prepared: _Prepared) -> _Step:
    # Inside a function of JAX's own, no frame is the user's.
    name, line = equation.primitive.name, _user_line(equation) or caller
    if name not in RULES:
        error = Error(
            f"the JAX primitive {name} is not supported; "
            f"{manual_page('jax.md')} lists those that are"
        )
        error.location = ":".join(map(str, line)) if line else error.location
        raise error
    parameters = {
        key: _as_callable(value, line, prepared) for key, value in equation.params.items()
    }
    parameters["dtype"] = equation.outvars[0].aval.dtype if equation.outvars else None
    return _Step(equation, functools.partial(RULES[name], **parameters), line)


class _Subprogram(control.Subprogram):
    """Refuses unsupported primitives when it is made, before anything is traced."""

    def __init__(self, jaxpr: Jaxpr, constants: object, caller: _Line, prepared: _Prepared) -> None:
        self.result_shapes = [atom.aval.shape for atom in jaxpr.outvars]
        self._jaxpr = jaxpr
        self._constants = constants
        self._steps = [_prepare(equation, caller, prepared) for equation in jaxpr.eqns]

    def __call__(self, *arguments: object) -> list[Any]:
        trace = current_trace()
        values: dict[Any, Any] = {}

        def read(atom: object) -> Tracer:
            return _as_value(atom.val, atom) if isinstance(atom, Literal) else values[atom]

        def write(variables: Any, given: Any) -> None:
            values.update((v, _as_value(x, v)) for v, x in zip(variables, given, strict=True))

        write(self._jaxpr.constvars, self._constants)
        write(self._jaxpr.invars, arguments)
        for equation, rule, line in self._steps:
            with trace.at_line(line):
                result = rule(*map(read, equation.invars))
                write(equation.outvars, result if equation.primitive.multiple_results else [result])
        return [read(atom) for atom in self._jaxpr.outvars]
