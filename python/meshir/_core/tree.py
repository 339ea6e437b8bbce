"""Nested dicts, lists and tuples of values, and the other nodes of JAX's pytrees."""

from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from meshir._core.errors import Error
from meshir._core.foreign import children_by_key, open_node
from meshir._core.keys import exact_key

MAX_DEPTH = 256

# Hashable: `None` for a leaf, else (type, keys of a dict, children, traits). Python's `None` is a
# container without children. Dicts keep their order, since a function may iterate over them. Their
# traits are a default factory, and what tells apart keys that are equal, such as 1 and 1.0.
_Node = tuple[type, tuple[Hashable, ...], tuple["Structure", ...], tuple[Any, ...]]
Structure = _Node | None

_CONTAINERS = (tuple, list, dict, type(None))
_BASES: tuple[type, ...] = (OrderedDict, defaultdict, *_CONTAINERS)


class _JaxNode:
    """The type in a `Structure` of a node that only JAX can open. Its one trait rebuilds it."""


def _base(kind: type) -> Any:
    return next(base for base in _BASES if issubclass(kind, base))


def _kind(tree: object) -> type:
    """The type of `tree`, or its standard base if its items are not all that it holds."""
    kind = type(tree)
    if kind in _CONTAINERS or hasattr(kind, "_fields"):
        return kind
    has_state = getattr(kind, "__slots__", None) or (kind.__dictoffset__ and vars(tree))
    return _base(kind) if has_state or kind.__new__ is not _base(kind).__new__ else kind


def flatten(tree: object) -> tuple[list[Any], Structure]:
    leaves: list[object] = []
    return leaves, _flatten(tree, leaves, 0)


def _flatten(tree: Any, leaves: list[object], depth: int) -> Structure:
    node = None if type(tree) in _BASES or hasattr(type(tree), "_fields") else open_node(tree)
    if node is None and not isinstance(tree, _CONTAINERS):
        leaves.append(tree)
        return None
    if depth > MAX_DEPTH:
        raise Error(f"dicts, lists and tuples nest past the limit of {MAX_DEPTH}")
    if node:
        children = tuple([_flatten(child, leaves, depth + 1) for child in node[1].values()])
        return _JaxNode, tuple(node[1]), children, node[:1]
    items = tree.values() if isinstance(tree, dict) else tree or ()
    children = tuple([_flatten(item, leaves, depth + 1) for item in items])
    if not isinstance(tree, dict):
        return _kind(tree), (), children, ()
    factory = tree.default_factory if isinstance(tree, defaultdict) else None
    exact = [exact_key(key) for key in tree if type(key) is not str]
    return _kind(tree), tuple(tree), children, (factory, *exact)


def unflatten(structure: Structure, leaves: Iterable[object]) -> Any:
    return _unflatten(structure, iter(leaves))


def _unflatten(structure: Structure, leaves: Iterator[object]) -> object:
    if structure is None:
        return next(leaves)
    kind, keys, children, traits = structure
    values = [_unflatten(child, leaves) for child in children]
    if kind is _JaxNode:
        return traits[0].unflatten(values)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, values)
    if kind is type(None):
        return None
    # A subclass's own constructor may take other arguments.
    base = _base(kind)
    tree = base.__new__(kind)
    items = zip(keys, values, strict=True) if issubclass(kind, dict) else values
    base.__init__(tree, *traits[: base is defaultdict], items)
    return tree


def paths(structure: Structure, root: str) -> list[str]:
    """How each leaf is written in Python, such as `params['w'][0]`."""
    if structure is None:
        return [root]
    return [path for step, child in _steps(structure, root) for path in paths(child, step)]


def _steps(structure: _Node, root: str) -> Iterator[tuple[str, Structure]]:
    kind, keys, children, _ = structure
    for key, child in zip(keys or range(len(children)), children, strict=True):
        yield f"{root}{key}" if kind is _JaxNode else f"{root}[{key!r}]", child


def _children_like(structure: _Node, tree: Any) -> list[object] | None:
    """The children of `tree` in the order of `structure`, or `None` if they do not match."""
    kind, keys, children, _ = structure
    if kind is _JaxNode:
        # As a plan spells it.
        if isinstance(tree, dict) and set(tree) == set(map(str, keys)):
            return [tree[str(key)] for key in keys]
        return children_by_key(tree, keys)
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
    kind, keys, children, _ = structure
    if kind is _JaxNode:
        return "random keys" if keys == ("",) else f"a pytree with {', '.join(map(str, keys))}"
    if issubclass(kind, dict):
        return f"a dict with keys {list(keys)}"
    return f"a {kind.__name__} of {len(children)}" if issubclass(kind, list | tuple) else "None"


def flatten_like(structure: Structure, tree: object, root: str) -> list[Any]:
    """The leaves of `tree`, which must have `structure` but for the order of its dicts."""
    if structure is None and not isinstance(tree, _CONTAINERS):
        return [tree]
    if structure is None or (children := _children_like(structure, tree)) is None:
        raise Error(f"{root} must be {_describe(structure)}, not {_describe(flatten(tree)[1])}")
    steps = zip(_steps(structure, root), children, strict=True)
    return [leaf for (step, inner), child in steps for leaf in flatten_like(inner, child, step)]


def broadcast_specs(specs: object, structure: Structure, root: str) -> list[Any]:
    """One spec for each leaf of `structure`: a spec covers every leaf below it."""
    if not isinstance(specs, list | tuple | dict) and open_node(specs) is None:
        return [specs] * len(paths(structure, root))
    if structure is None or (children := _children_like(structure, specs)) is None:
        raise Error(
            f"{root} is {_describe(flatten(specs)[1])}, but the value is {_describe(structure)}; "
            "give a P(...), None, or a container that matches the value"
        )
    steps = zip(_steps(structure, root), children, strict=True)
    return [spec for (step, inner), child in steps for spec in broadcast_specs(child, inner, step)]
