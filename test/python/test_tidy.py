"""clang-tidy says of files that are read together what it says of each."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

TIDY = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "tools/tidy.py"))


@pytest.mark.parametrize(
    ("source", "finding"),
    [
        ("static int private0() { return 1; }", None),
        ("static int private0() { int Bad = 1; return Bad; }", "identifier-naming"),
        ("int *none() { return 0; }", "use-nullptr"),
        ("namespace a {\nint b;\n} // namespace a\nusing a::b;", "unused-using-decls"),
        ("int broken() { return absent; }", "undeclared identifier"),
    ],
)
def test_one_file_among_many(tmp_path, capsys, source, finding):
    sources = [f"static int private{i}() {{ return 0; }}" for i in range(TIDY.MAX_ALONE)]
    sources.insert(5, source)
    commands = []
    for index, text in enumerate(sources):
        (file := tmp_path / f"{index}.cpp").write_text(f"{text}\n")
        commands.append({"file": str(file), "output": f"a.dir/{index}.o", "command": "c++ -O2"})
    units = TIDY.make_units(commands)
    assert len(units) <= 2
    assert all([TIDY.is_tidy(*unit) for unit in units]) == (finding is None)
    assert (finding or "") in capsys.readouterr().out
