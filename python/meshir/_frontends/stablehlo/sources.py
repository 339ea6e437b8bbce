"""Opens the forms in which StableHLO is saved, with jaxlib's bindings."""

import itertools
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import jax
from jax.extend.mlir import deserialize_portable_artifact, ir
from jax.interpreters.mlir import make_ir_context

from meshir._core.errors import Error, ProgramError
from meshir._core.tree import MAX_DEPTH

_BYTECODE = b"ML\xefR"
_NOT_BRACKETS = re.compile(r'"(?:[^"\\\n]+|\\.)*+"|//.*|->|[^][(){}<>"/-]+|.')
_BRACKET = dict.fromkeys("([{<", 1) | dict.fromkeys(")]}>", -1)
_REFUSED = 3
_DIAGNOSTIC = re.compile(r'error: (?:"-":(\d+:\d+): |unknown: )?(.*)')
_UNKNOWN_DIALECT = re.compile(r"[Dd]ialect [`'](\w+)' (?:not found|is unknown)")


def _check_nesting(text: str) -> None:
    """The parser recurses on each bracket, and would run out of stack."""
    steps = (_BRACKET.get(token[0], 0) for token in _NOT_BRACKETS.finditer(text))
    if max(itertools.accumulate(steps), default=0) > MAX_DEPTH:
        raise ValueError(f"brackets nest past the limit of {MAX_DEPTH}")


def _parse(data: bytes) -> tuple[ir.Module, Any]:
    if data.startswith(_BYTECODE):
        # The producer's name follows the magic number and the version.
        if b"StableHLO_v" in data[:32]:
            return deserialize_portable_artifact(data), None
        return ir.Module.parse(data), None
    # A flatbuffer has no magic number, but that of an export holds an artifact.
    if _BYTECODE in data:
        exported = jax.export.deserialize(bytearray(data))
        return deserialize_portable_artifact(exported.mlir_module_serialized), exported
    text = data.decode("utf-8-sig")
    if not text.strip():
        raise ValueError("it is empty")
    _check_nesting(text)
    return ir.Module.parse(text), None


def _try_out() -> None:
    """Opens standard input, with time and memory in proportion to it."""
    data = sys.stdin.buffer.read()
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    for kind, limit in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, int(time.process_time()) + 5 + len(data) // 2**22),
        (resource.RLIMIT_AS, mapped + 2**32 + 64 * len(data)),
    ):
        soft, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (limit if soft < 0 else min(soft, limit), hard))
    try:
        open_module(data, "{}")
    except ProgramError as error:
        print(ascii(error.message)[1:-1])
        sys.exit(_REFUSED)


def screen(data: bytes, name: str) -> None:
    """Damage to bytecode can make its reader abort or loop. Let that happen to another process."""
    if _BYTECODE not in data:
        return
    command = [sys.executable, "-c", f"from {__name__} import _try_out; _try_out()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    try:
        trial = subprocess.run(command, input=data, capture_output=True, env=environment)
    except OSError as error:
        raise Error(f"cannot start Python to check {name}: {error.strerror}") from None
    if trial.returncode == _REFUSED:
        raise ProgramError(trial.stdout.decode().strip().replace("{}", name, 1))
    if trial.returncode:
        raise ProgramError(f"cannot read {name} as StableHLO: it is damaged, and stops the reader")


def open_module(data: bytes, name: str) -> tuple[ir.Module, Any]:
    """The verified module, and the `jax.export.Exported` that held it, if one did.

    Call `screen` first.
    """
    try:
        with make_ir_context():
            return _parse(data)
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text, bytecode, a portable artifact or a whole jax.export file"
    # Between them, the four readers raise most kinds of exception.
    except Exception as error:
        found = _DIAGNOSTIC.search(str(error))
        place, cause = found.groups() if found else (None, str(error).partition("\n")[0])
        name += f":{place}" if place not in (None, "0:0") else ""
        if dialect := _UNKNOWN_DIALECT.search(cause):
            cause = f"it uses the dialect `{dialect[1]}`; mesh-opt reads meshir's IR and upstream's"
        elif _BYTECODE in data and not isinstance(error, ImportError):
            cause = f"it is cut short, damaged, or from another version than jaxlib's ({cause})"
    raise ProgramError(f"cannot read {name} as StableHLO: {cause}")
