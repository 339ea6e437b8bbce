"""Lists the public interface, a line for each entry. A release saves what this prints."""

import ast
import inspect
import re
import subprocess
from collections.abc import Iterator

import numpy as np

import meshir as mi
from meshir.mlir import passmanager
from meshir.mlir.dialects import mesh

PROTOCOLS = {"__call__", "__array__", "__bool__", "__float__", "__int__", "__index__"}
PROTOCOLS |= {"__getitem__", "__iter__", "__len__", "__rich__", "_repr_html_"}


def parse(parameters: str) -> ast.arguments:
    return ast.parse(f"def f{parameters}: pass").body[0].args


def _parameters(function) -> str:
    """Such as `(x, *, tol=None)`. A default that is no literal is shown as `...`."""
    if hasattr(function, "__nb_signature__"):
        found = parse(re.search(r"\(.*\)(?= ->)", function.__doc__)[0])
    else:
        signature = inspect.signature(function)
        plain = [
            p.replace(annotation=p.empty, default=_shown(p.default))
            for p in signature.parameters.values()
        ]
        found = parse(str(inspect.Signature(plain)).replace("=Ellipsis", "=..."))
    for node in ast.walk(found):
        if isinstance(node, ast.arg):
            node.annotation = None
    return f"({ast.unparse(found)})"


def _shown(default):
    is_literal = isinstance(default, None | int | float | str | tuple)
    return default if is_literal or default is inspect.Parameter.empty else ...


def _is_ours(value) -> bool:
    """Upstream's bindings are in the package too, but follow MLIR's version."""
    module = getattr(value, "__module__", "")
    return bool(re.fullmatch(r"meshir(\.(?!mlir).*|.*\.(mesh|_mesh_ops_gen|_meshir))?", module))


def _members(prefix: str, value) -> Iterator[str]:
    """Those of a class, or of an instance and its class."""
    is_class = inspect.isclass(value)
    classes = (value if is_class else type(value)).__mro__
    names = {name for each in filter(_is_ours, classes) for name in vars(each)}
    names |= set() if is_class else set(getattr(value, "__dict__", ()))
    for name in sorted(names):
        if name in PROTOCOLS or not name.startswith("_"):
            member = getattr(value, name)
            is_method = callable(member) and not inspect.isclass(member)
            yield f"{prefix}.{name}{_parameters(member) if is_method else ''}"


def _instances() -> dict[str, object]:
    """Classes set attributes as they are made, and some are reached only through a call."""
    grid, x = mi.Mesh(2, "x"), np.ones(4, np.float32)
    jitted = mi.jit(lambda x: x.sum(), mesh=grid, in_specs=mi.P("x"))
    program, array = jitted.trace(x), mi.device_put(x, grid, mi.P("x"))
    with mi.build() as builder, builder.function("main") as function:
        pass
    return {
        "Error": mi.Error("message"),
        "Executable": program.compile(),
        "ManualAxisType": mi.ManualAxisType(),
        "Mesh": grid,
        "P": mi.P(),
        "PartitionSpec": mi.P(),
        "Program": program,
        "Report": program.report(),
        "Report.collectives[]": program.report().collectives[0],
        "ShapeEqualityDescriptor": mi.inserted_or_deleted_unit_dims((1,), ()),
        "ShapedArray": mi.typeof(x),
        "ShardedArray": array,
        "build[]": builder,
        "build[].function[]": function,
        "jit[]": jitted,
    }


def _exports(module) -> dict[str, object]:
    names = {}
    exec(f"from {module.__name__} import *", names)
    return {name: names[name] for name in sorted(names) if not name.startswith("_")}


def _package() -> Iterator[str]:
    for name, value in _exports(mi).items():
        yield f"meshir.{name}{_parameters(value)}"
    for name, value in _instances().items():
        yield from _members(f"meshir.{name}", value)


def _dialect() -> Iterator[str]:
    for name, value in _exports(mesh).items():
        is_defined_here = _is_ours(value) and value.__module__.startswith("meshir.mlir.")
        is_callable = is_defined_here and not name.endswith("Attr")
        yield f"mesh.{name}{_parameters(value) if is_callable else ''}"
        if is_defined_here and inspect.isclass(value):
            yield from _members(f"mesh.{name}", value)


def _help(tool: str) -> str:
    return subprocess.run([tool, "--help"], check=True, capture_output=True, text=True).stdout


def _flags() -> Iterator[str]:
    for flag, values in re.findall(r"^  (--[\w-]+)((?: \S+)*)", _help("mesh-run"), re.M):
        if choices := re.fullmatch(r" \{(.*)\}", values):
            yield from (f"mesh-run {flag} {choice}" for choice in choices[1].split(","))
        else:
            yield f"mesh-run {flag}{' VALUE' * bool(values)}{'...' * ('...' in values)}"


def _passes() -> Iterator[str]:
    """All passes, and the options of ours with their defaults."""
    context = mi.Program.parse("").module.context
    for name, options in re.findall(r"^ {6}--([\w-]+).*((?:\n {7}.*)*)", _help("mesh-opt"), re.M):
        yield f"mesh-opt --{name}"
        if name.startswith("mesh-"):
            pipeline = str(passmanager.PassManager.parse(f"builtin.module({name})", context))
            defaults = dict(re.findall(r"([\w-]+)=([^\s}]*)", pipeline))
            for option in re.findall(r"^ {8}--([\w-]+)", options, re.M):
                yield f"mesh-opt --{name} {option}={defaults.get(option, '')}"


def interface() -> list[str]:
    """`mesh` is the dialect's module. `name[]` is what `name` returns, yields or holds."""
    return [*_package(), *_dialect(), *_flags(), *_passes()]


if __name__ == "__main__":
    print(*interface(), sep="\n")
