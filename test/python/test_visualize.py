import re

import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P, ShapedArray
from meshir._display.visualize import draw

MESH = Mesh((2, 3), ("x", "y"))


def rows(capsys, *args):
    mi.visualize(*args)
    lines = capsys.readouterr().out.splitlines()
    return [[cell.strip() for cell in line.split("│")[1:-1]] for line in lines if "│" in line]


def test_uneven_blocks(capsys):
    x = mi.device_put(np.zeros((4, 5)), MESH, P("y", "x"))
    assert rows(capsys, x) == [
        ["", "0:3", "3:5"],
        ["0:2", "0", "3"],
        ["2:4", "1", "4"],
        ["4:4", "2 (empty)", "5 (empty)"],
    ]


@pytest.mark.parametrize(
    ("shape", "spec", "cells"),
    [
        ((6,), P("y"), ["0,3", "1,4", "2,5"]),
        ((6,), P(("y", "x")), ["0", "3", "1", "4", "2", "5"]),
        ((6,), P("x", unreduced="y"), ["0 + 1 + 2", "3 + 4 + 5"]),
        ((), P(unreduced="y"), ["0,3 + 1,4 + 2,5"]),
    ],
)
def test_copies_and_terms(capsys, shape, spec, cells):
    assert rows(capsys, ShapedArray(shape, np.float32, spec), MESH)[1][1:] == cells


def test_a_grid_for_each_block_of_other_dimensions():
    text = str(draw(ShapedArray((4, 5, 6, 2), bool, P(0, None, 1, 2)), Mesh((2, 2, 2))))
    assert re.findall(r"^\[.*", text, re.M) == [
        "[0:2, :, rows, columns]",
        "[2:4, :, rows, columns]",
    ]


def test_a_huge_mesh_is_abridged(capsys):
    found = rows(capsys, ShapedArray((1000, 1000), bool, P(0, 1)), Mesh((1000, 1000)))
    assert len(found) == 9
    assert found[-1][-2:] == ["...", "999999"]


def test_names_stay_text():
    picture = draw(ShapedArray((2,), bool, P("<i>[red]")), Mesh(2, ["<i>[red]"]))
    assert "<i>[red]" in str(picture)
    assert "<i>" not in picture._repr_html_()


def test_other_values_are_refused():
    with pytest.raises(mi.Error, match="ShardedArray.*not ndarray"):
        mi.visualize(np.zeros(3))
