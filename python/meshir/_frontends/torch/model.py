"""A PyTorch module as a function of its weights."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from meshir._core.errors import Error, warn
from meshir._core.torch_tensors import from_torch_tensor, numpy_dtype, to_torch_tensor
from meshir._core.tree import flatten, unflatten
from meshir._core.types import ShapedArray, format_type
from meshir._frontends.torch.export import export
from meshir._frontends.torch.replay import replay_program
from meshir._ops.constants import as_constant
from meshir._ops.context import active_trace, current_trace
from meshir._ops.tracer import Tracer

# A call lends the module other tensors, and an export changes PyTorch's global tables.
_LOCK = threading.RLock()


def _is_array(leaf: object) -> bool:
    return isinstance(leaf, Tracer) or (hasattr(leaf, "__array__") and not np.isscalar(leaf))


def _as_array(leaf: object) -> Any:
    return leaf if isinstance(leaf, Tracer) else as_constant(leaf)


def _is_data(tree: object) -> bool:
    return all(isinstance(leaf, torch.Tensor | int | float) for leaf in flatten(tree)[0])


def _plain(output: Any) -> Any:
    """Makes dicts of dataclasses, such as transformers' outputs, less their caches and `None`s."""
    if dataclasses.is_dataclass(output):
        names = [field.name for field in dataclasses.fields(output)]
        fields = output if isinstance(output, dict) else {n: getattr(output, n) for n in names}
        items = [(name, _plain(x)) for name, x in fields.items() if x is not None]
        return {name: x for name, x in items if _is_data(x)}
    if isinstance(output, Mapping):
        return {key: _plain(x) for key, x in output.items()}
    if isinstance(output, list | tuple):
        values = list(map(_plain, output))
        if hasattr(output, "_make"):
            return output._make(values)
        return values if isinstance(output, list) else tuple(values)
    return output


class _Call(torch.nn.Module):
    """One call of a module, as a function from a list of tensors to a list of tensors."""

    def __init__(self, module: torch.nn.Module, places: dict[str, str], arguments: object) -> None:
        super().__init__()
        self.module = module
        leaves, structure = flatten(arguments)
        result: list[Any] = []

        # These are closures, since an export takes all attributes for the module's own state.
        def run(tensors: tuple[torch.Tensor, ...]) -> list[torch.Tensor]:
            given = iter(tensors)
            values = [next(given) if _is_array(leaf) else leaf for leaf in leaves]
            weights, args, kwargs = unflatten(structure, values)
            lent = {place: weights[name] for place, name in places.items()}
            output = torch.func.functional_call(module, lent, args, kwargs, tie_weights=False)
            result[:] = flatten(_plain(output))
            return [leaf for leaf in result[0] if isinstance(leaf, torch.Tensor)]

        def nest(arrays: list[Any]) -> Any:
            given = iter(arrays)
            values = [next(given) if isinstance(x, torch.Tensor) else x for x in result[0]]
            return unflatten(result[1], values)

        self.run, self.nest = run, nest
        self.arrays = lambda: [_as_array(leaf) for leaf in leaves if _is_array(leaf)]

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        return self.run(tensors)


def _own_tensors(module: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    """Each place that holds a tensor, once even if its submodule has several names."""
    for prefix, owner in module.named_modules():
        yield from owner.named_parameters(prefix, recurse=False, remove_duplicate=False)
        yield from owner.named_buffers(prefix, recurse=False, remove_duplicate=False)


@contextlib.contextmanager
def _without_fast_path() -> Iterator[None]:
    """`nn.TransformerEncoder` has one that zeroes padded tokens. An export never takes it."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)


class Model:
    def __init__(self, module: torch.nn.Module) -> None:
        if not isinstance(module, torch.nn.Module):
            raise Error(f"from_torch takes a torch.nn.Module, not {type(module).__name__}")
        self._module, self._parts = module, list(module.modules())
        names: dict[int, str] = {}
        tensors = dict(_own_tensors(module))
        # The name in `weights` of what each place holds.
        self._places = {place: names.setdefault(id(x), place) for place, x in tensors.items()}
        self._tensors = {name: tensors[name] for name in names.values()}

    def weights(self) -> dict[str, Any]:
        """A tensor on the meta device has no data, and gives its type."""
        weights: dict[str, Any] = {}
        for name, x in self._tensors.items():
            if torch.nn.parameter.is_lazy(x):
                raise Error(f"{name} has no shape yet; call the module once before from_torch")
            try:
                dtype = numpy_dtype(x.dtype)
                weights[name] = (
                    ShapedArray(tuple(x.shape), dtype) if x.is_meta else from_torch_tensor(x)
                )
            except Error as error:
                raise Error(f"{name}: {error.message}") from None
        return weights

    def call(self, weights: object, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
        call = _Call(self._module, self._places, (self._checked(weights), args, kwargs))
        with _LOCK, torch.no_grad():
            return call.nest(self._run(call) if active_trace() is None else self._trace(call))

    def _checked(self, weights: object) -> dict[str, object]:
        """`weights` in the module's order."""
        if not isinstance(weights, Mapping):
            raise Error(f"the first argument must be the dict of weights, not {weights!r:.60}")
        for name in weights:
            if name not in self._tensors:
                tie = f"; it is tied to {self._places[name]!r}" if name in self._places else ""
                raise Error(f"weights has {name!r}, which from_torch did not give{tie}")
        for name, own in self._tensors.items():
            x: Any = weights.get(name)
            if not _is_array(x):
                raise Error(f"weights has no array for {name!r}")
            if np.shape(x) != tuple(own.shape):
                expected = format_type(own.shape, numpy_dtype(own.dtype))
                raise Error(f"weights[{name!r}] has shape {np.shape(x)}, but it is {expected}")
        return {name: weights[name] for name in self._tensors}

    def _run(self, call: _Call) -> list[np.ndarray]:
        # A module may write to its weights and its arguments, so it gets copies.
        with _without_fast_path():
            return list(map(from_torch_tensor, call(*map(to_torch_tensor, call.arrays()))))

    def _training_flags(self) -> list[bool]:
        return [part.training for part in self._parts]

    def _trace(self, call: _Call) -> list[Tracer]:
        current_trace().settings[self._training_flags] = self._training_flags()
        arrays = call.arrays()
        program = export(call, arrays)
        signature = program.graph_signature
        written = set(signature.user_inputs_to_mutate.values())
        for name, placeholder in zip(self._tensors, signature.user_inputs, strict=False):
            if placeholder in written:
                warn(f"the module updates {name}, which fn does not return; is it in eval() mode?")
                break
        return replay_program(program, arrays)
