"""The solver on the contest's file format, through the benchmark that reads it."""

import gzip
import json
import sys

import pytest

import iopddl


def instance():
    """Both nodes cannot have their cheapest strategies, and the next best pair is forbidden."""
    nodes = {
        "intervals": [[0, 2], [1, 3], [2, 2]],
        "costs": [[9, 1], [30, 8, 2], [4]],
        "usages": [[1, 5], [1, 2, 5], [99]],
    }
    edges = {"nodes": [[0, 1], [1, 0]], "costs": [[0, 0, 10**18, 0, 0, 0], [0, 0, 0, 3, 0, 0]]}
    return {"problem": {"name": "a", "nodes": nodes, "edges": edges, "usage_limit": 7}}


def run(monkeypatch, path):
    monkeypatch.setattr(sys, "argv", ["iopddl.py", str(path), "--seconds", "1"])
    monkeypatch.setattr(iopddl, "STARTED", iopddl.time.monotonic())
    iopddl.main()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_last_line_is_the_cheapest_choice_that_fits(pack, tmp_path, monkeypatch, capsys):
    text = json.dumps(instance(), indent=2).replace("\n", "\r\n")
    (path := tmp_path / "instance").write_bytes(pack(text.encode("utf-8-sig")))
    run(monkeypatch, path)
    summary, last = capsys.readouterr().out.splitlines()
    assert json.loads(last) == [1, 1, 0]
    assert summary.startswith("cost 16, peak 7 of 7")


@pytest.mark.parametrize(
    ("part", "field", "value", "message"),
    [
        ("edges", "nodes", [[0, 1], [1, 5]], "edge 1 must join two different variables"),
        ("edges", "costs", [[0], [0]], "edge 0 needs a cost for each pair of labels"),
        ("nodes", "usages", [[1], [1], [1]], "variable 0 needs a finite usage for each cost"),
    ],
)
def test_a_bad_instance_is_refused(part, field, value, message, tmp_path, monkeypatch):
    bad = instance()
    bad["problem"][part][field] = value
    (path := tmp_path / "bad.json").write_text(json.dumps(bad))
    with pytest.raises(SystemExit, match=message):
        run(monkeypatch, path)
