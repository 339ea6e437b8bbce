"""Nested dicts, lists and tuples of values."""

from collections.abc import Iterable, Iterator
from typing import Any

from meshir._errors import Error
from meshir._trace.context import MAX_DEPTH

# Hashable: `None` for a leaf, else (type, keys of a dict, children). Python's `None` is a
# container without children. Dicts keep their order, since a function may iterate over them.
Structure = tuple[type, tuple[Any, ...], tuple[Any, ...]] | None

_CONTAINERS = (tuple, list, dict, type(None))


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _flatten(tree, leaves, 0)


def _flatten(tree: Any, leaves: list[Any], depth: int) -> Structure:
    if not isinstance(tree, _CONTAINERS):
        leaves.append(tree)
        return None
    if depth > MAX_DEPTH:
        raise Error(f"dicts, lists and tuples nest past the limit of {MAX_DEPTH}")
    keys, children = (tuple(tree), tree.values()) if isinstance(tree, dict) else ((), tree or ())
    return type(tree), keys, tuple([_flatten(child, leaves, depth + 1) for child in children])


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _unflatten(structure, iter(leaves))


def _unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    values = [_unflatten(child, leaves) for child in children]
    if issubclass(kind, dict):
        return dict(zip(keys, values, strict=True))
    if issubclass(kind, tuple):
        return kind(*values) if hasattr(kind, "_fields") else tuple(values)
    return values if issubclass(kind, list) else None


def paths(structure: Structure, root: str) -> list[str]:
    """How each leaf is written in Python, such as `params['w'][0]`."""
    if structure is None:
        return [root]
    return [path for step, child in _steps(structure, root) for path in paths(child, step)]


def _steps(structure: Any, root: str) -> Iterator[tuple[str, Structure]]:
    _, keys, children = structure
    for key, child in zip(keys or range(len(children)), children, strict=True):
        yield f"{root}[{key!r}]", child


def _children_like(structure: Any, tree: Any) -> list[Any] | None:
    """The children of `tree` in the order of `structure`, or `None` if they do not match."""
    kind, keys, children = structure
    if issubclass(kind, dict):
        matches = isinstance(tree, dict) and set(tree) == set(keys)
        return [tree[key] for key in keys] if matches else None
    if issubclass(kind, list | tuple):
        matches = isinstance(tree, list | tuple) and len(tree) == len(children)
        return list(tree) if matches else None
    return [] if tree is None else None


def _describe(structure: Structure) -> str:
    if structure is None:
        return "one array"
    kind, keys, children = structure
    if issubclass(kind, dict):
        return f"a dict with keys {list(keys)}"
    return f"a {kind.__name__} of {len(children)}" if issubclass(kind, list | tuple) else "None"


def flatten_like(structure: Structure, tree: Any, root: str) -> list[Any]:
    """The leaves of `tree`, which must have `structure` but for the order of its dicts."""
    if structure is None and not isinstance(tree, _CONTAINERS):
        return [tree]
    if structure is None or (children := _children_like(structure, tree)) is None:
        raise Error(f"{root} must be {_describe(structure)}, not {_describe(flatten(tree)[1])}")
    steps = zip(_steps(structure, root), children, strict=True)
    return [leaf for (step, inner), child in steps for leaf in flatten_like(inner, child, step)]


def broadcast_specs(specs: Any, structure: Structure, root: str) -> list[Any]:
    """One spec for each leaf of `structure`: a spec covers every leaf below it."""
    if not isinstance(specs, list | tuple | dict):
        return [specs] * len(paths(structure, root))
    if structure is None or (children := _children_like(structure, specs)) is None:
        raise Error(
            f"{root} is {_describe(flatten(specs)[1])}, but the value is {_describe(structure)}; "
            "give a P(...), None, or a container that matches the value"
        )
    steps = zip(_steps(structure, root), children, strict=True)
    return [spec for (step, inner), child in steps for spec in broadcast_specs(child, inner, step)]
