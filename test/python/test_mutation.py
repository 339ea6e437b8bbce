"""Valid ops in generic form, changed at random, get diagnostics and never crash."""

import random
import re
import subprocess
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "Dialect"
NUMBERS = [0, 1, 2, 3, 5, 17, -1, -2, 32767, 65536, 2**31, 2**62, 2**63 - 1, -(2**63)]


def numbers(generator, count):
    return [str(generator.choice(NUMBERS[: generator.choice([5, None])])) for _ in range(count)]


def new_array(generator, match):
    values = ", ".join(numbers(generator, generator.randrange(4)))
    return f"array<{match[1]}{': ' if values else ''}{values}>"


def new_tensor(generator, _):
    sizes = [size.lstrip("-") for size in numbers(generator, generator.choice([0, 1, 2, 3, 40]))]
    sizes = [generator.choice([size, size, "?"]) for size in sizes]
    return f"tensor<{'x'.join([*sizes, generator.choice(['f32', 'i1', 'index'])])}>"


# A pattern, and what a match of it may become.
MUTATIONS = [
    (r"(?<=[ \[])-?\d+(?=[ ,>\]])", lambda generator, _: numbers(generator, 1)[0]),
    (r"array<(i\d+)[^>]*>", new_array),
    (r"\[[\d, ]*\]", lambda generator, _: f"[{', '.join(numbers(generator, 2))}]"),
    (r"tensor<[^<>]*>", new_tensor),
    (r"tensor<[^<>]*>", lambda generator, _: generator.choice(["index", "tensor<*xf32>"])),
    (r"\b\w+ = (array<[^>]*>|@\w+|\d+ : index), ", lambda *_: ""),
    (r"@\w+", lambda *_: "@missing"),
    (
        r'(?<=")mesh\.\w+',
        lambda generator, match: generator.choice(re.findall(match.re, match.string)),
    ),
    (r"\(%\w+(.*: \()tensor<[^<>]*>, ", lambda _, match: f"({match[1].removeprefix(', ')}"),
]


def mutate(generator, text):
    pattern, replace = generator.choice(MUTATIONS)
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    match = generator.choice(matches)
    replacement = replace(generator, match)
    # A type that changes in one place alone would rarely get past the parser.
    if match[0].startswith("tensor") and generator.random() < 0.7:
        return text.replace(match[0], replacement)
    return text[: match.start()] + replacement + text[match.end() :]


def mesh_opt(text, *flags):
    return subprocess.run(["mesh-opt", *flags], input=text, capture_output=True, text=True)


@pytest.mark.parametrize("sample", ["cluster", "collectives", "compute", "shardings"])
def test_mutants_get_only_diagnostics(sample):
    generic = mesh_opt((SAMPLES / f"{sample}.mlir").read_text(), "--mlir-print-op-generic").stdout
    generator = random.Random(sample)
    mutants = []
    for _ in range(400):
        mutant = mutate(generator, generic)
        mutants.append(mutate(generator, mutant) if generator.random() < 0.3 else mutant)

    flags = [
        "--split-input-file",
        "--verify-roundtrip",
        "--canonicalize",
        "--mlir-disable-threading",
    ]
    result = mesh_opt("\n// -----\n".join(mutants), *flags)
    assert result.returncode == 1, result.stderr[-2000:]
    assert "roundtrip" not in result.stderr
    outputs = result.stdout.split("// -----")
    refused = sum(not output.strip() for output in outputs)
    assert len(outputs) == len(mutants)
    assert 100 < refused < len(mutants)
    assert result.stderr.count(" error: ") >= refused
