"""Files as users save or damage them, in `Program` and in mesh-opt."""

import codecs
import random
import subprocess
from pathlib import Path

import pytest

import meshir as mi
from meshir.mlir import ir

SAMPLES = Path(__file__).parents[1] / "Dialect"
TEXT = """\
// A comment with a quote " and brackets {{{.
mesh.cluster @m(shape = 2x3, names = ["größe", "y"])
func.func @f(%x: tensor<6xf32>) -> tensor<6xf32> {
  %y = mesh.all_reduce %x on @m mesh_axes = [0] : tensor<6xf32> -> tensor<6xf32>
  return %y : tensor<6xf32>
}
"""


def mesh_opt(*arguments):
    return subprocess.run(["mesh-opt", *arguments], capture_output=True, text=True, timeout=60)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "input.mlir"


def assert_refused(path, message):
    """Python raises what the tool prints."""
    result = mesh_opt(path)
    assert result.returncode == 1
    assert message in result.stderr
    with pytest.raises(mi.Error) as caught:
        mi.Program.load(path)
    assert result.stderr.splitlines()[0] in str(caught.value)


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_marks_and_line_ends_change_nothing(path, mark, newline):
    expected = str(mi.Program.parse(TEXT))
    path.write_bytes(mark + TEXT.replace("\n", newline).encode())
    assert str(mi.Program.load(path)) == expected
    assert str(mi.Program.parse(path.read_bytes().decode())) == expected
    assert mesh_opt(path).stdout.strip() == expected.strip()

    path.write_bytes(path.read_bytes().replace(b"[0]", b"[2]"))
    assert_refused(path, f"{path}:4:8: error: 0-based mesh axis index 2")


def test_utf16_is_named(path):
    path.write_text(TEXT, encoding="utf-16")
    assert_refused(path, "the text is in UTF-16; save it as UTF-8")


def test_a_name_that_is_not_utf8_is_still_reported():
    with pytest.raises(mi.Error, match="a\ufffd:1:2: error: a name here is not UTF-8"):
        mi.Program.parse(r'%i = mesh.process_linear_index on @"b\FF" : index loc("a\FF":1:2)')


def nested_regions(depth):
    opening, closing = "scf.execute_region {\n" * depth, "scf.yield }\n" * depth
    return f"func.func @f() {{\n{opening}{closing}return }}"


def nested_attribute(opening, closing, depth):
    return f"module attributes {{test.a = {opening * depth}i1{closing * depth}}} {{}}"


def test_nesting_up_to_the_limit_survives_every_form(path):
    path.write_text(nested_regions(256))
    program = mi.Program.load(path)
    assert str(mi.Program.parse(mesh_opt(path, "--mlir-print-op-generic").stdout)) == str(program)
    program.save(path.with_suffix(".mlirbc"))
    assert str(mi.Program.load(path.with_suffix(".mlirbc"))) == str(program)


@pytest.mark.parametrize("depth", [300, 100_000])
@pytest.mark.parametrize("brackets", [None, "[]", ("tuple<", ">"), ("{a = ", "}"), ("(", ")->()")])
def test_nesting_past_the_limit_is_refused(path, brackets, depth):
    path.write_text(nested_attribute(*brackets, depth) if brackets else nested_regions(depth))
    assert_refused(path, "nesting is deeper than the limit of 256")


def test_brackets_that_do_not_nest_are_not_counted():
    sets = ", ".join(["affine_set<(i) : (i <= 4, i >= 0)>", "affine_map<(i) -> (i)>"] * 300)
    text = (
        f'// {"(" * 300}\nmodule attributes {{test.a = "\\"{"[" * 300}", test.b = [{sets}]}} {{}}'
    )
    assert len(mi.Program.parse(text).module.operation.attributes["test.b"]) == 600


def test_nesting_in_bytecode_is_limited_too(path):
    with mi.build() as program:
        attribute = ir.UnitAttr.get()
        for _ in range(300):
            attribute = ir.ArrayAttr.get([attribute])
        program.module.operation.attributes["test.a"] = attribute
    program.save(path.with_suffix(".mlirbc"))
    assert_refused(path.with_suffix(".mlirbc"), "the limit of 256")


def test_damaged_bytecode_gives_an_error_or_a_valid_program(path):
    intact = (SAMPLES / "Bytecode" / "version-1.mlirbc").read_bytes()
    generator = random.Random(0)
    fatal = []
    for _ in range(150):
        data = bytearray(intact)
        data[generator.randrange(4, len(data))] = generator.randrange(256)
        try:
            assert str(mi.Program.parse(bytes(data))).startswith("module")
        except mi.Error as error:
            if "the bytecode is corrupt" in str(error):
                fatal.append(data)
    # These are the ones that MLIR's reader does not survive.
    for data in fatal[:3]:
        path.write_bytes(data)
        assert mesh_opt(path).returncode == 1
    for size in (4, 20, len(intact) // 2, len(intact) - 1):
        with pytest.raises(mi.Error):
            mi.Program.parse(intact[:size])


def test_a_failure_leaves_the_output_file_alone(path):
    path.write_text(TEXT)
    assert mesh_opt(path, "--mesh-bind-shape=shape=1", "-o", path).returncode == 1
    assert path.read_text() == TEXT
    assert mesh_opt(path, "-o", path).returncode == 0
    assert path.read_text().strip() == str(mi.Program.parse(TEXT)).strip()


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("mesh.shard %x to <@m, [[1]]> : !t", "mesh axis index 1 is out of bounds"),
        ("mesh.shard %x to <@m, [[], [], [0]]> : !t", "has 3 entries, but the tensor has rank 2"),
        (
            "mesh.all_to_all %x on @m mesh_axes = [0] split_axis = 5 concat_axis = 0 : !t -> !t",
            "Split axis 5 is out of bounds [0, 2)",
        ),
    ],
)
def test_what_crashes_other_partitioners_is_a_located_error(path, op, message):
    path.write_text(
        "!t = tensor<4x4xf32>\nmesh.cluster @m(shape = 2)\n"
        f"func.func @f(%x: !t) {{\n  %y = {op}\n  return\n}}"
    )
    assert_refused(path, message)
    assert mesh_opt(path).stderr.startswith(f"{path}:4:8: error: ")


def test_a_run_of_signs_counts_as_nesting():
    with pytest.raises(mi.Error, match="256"):
        mi.Program.parse(f"#map = affine_map<(i) -> ({'- ' * 100_000}i)>")


@pytest.mark.parametrize(
    "line",
    [
        "%y = stablehlo.negate %x : tensor<6xf32>",
        '%y = "stablehlo.negate"(%x) : (tensor<6xf32>) -> tensor<6xf32>',
        "%y = arith.negf %x {sdy.sharding = #sdy.sharding_per_value<[]>} : tensor<6xf32>",
    ],
)
def test_stablehlo_is_sent_to_the_importer(path, line):
    path.write_text(f"func.func @f(%x: tensor<6xf32>) {{\n{line}\nreturn\n}}")
    assert_refused(
        path, f"{path}:2:1: error: this is StableHLO; import the file first, with mesh-t"
    )


def test_a_mention_of_stablehlo_is_not_refused(path):
    path.write_text(f"// From stablehlo.all_reduce.\n{TEXT}")
    assert mesh_opt(path).returncode == 0
