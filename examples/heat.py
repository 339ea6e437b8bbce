"""Finds the steady temperature of a heated plate, by conjugate gradients on a 2-D mesh of devices.

python examples/heat.py --mesh 2 2
mpiexec -n 4 python examples/heat.py --mesh 2 2 --backend mpi
"""

import argparse

import numpy as np

import meshir as mi
from meshir import Mesh, P


def diffuse(u):
    """The heat that leaves each point. The edge of the plate is held at 0."""
    lost = np.zeros_like(u)
    lost[1:-1, 1:-1] = 4 * u[1:-1, 1:-1] - u[:-2, 1:-1] - u[2:, 1:-1] - u[1:-1, :-2] - u[1:-1, 2:]
    return lost


def solve(source, tolerance):
    """The `u` for which `diffuse(u)` is `source`, and the number of steps that it took."""
    source[[0, -1], :] = source[:, [0, -1]] = 0
    initial = np.vdot(source, source)

    def is_unfinished(state):
        *_, squared, steps = state
        return (squared > tolerance**2 * initial) & (steps < source.size)

    def improve(state):
        u, residual, direction, squared, steps = state
        lost = diffuse(direction)
        length = squared / np.vdot(direction, lost)
        u += length * direction
        residual -= length * lost
        smaller = np.vdot(residual, residual)
        return u, residual, residual + smaller / squared * direction, smaller, steps + 1

    state = np.zeros_like(source), source, source, initial, 0
    u, *_, steps = mi.while_loop(is_unfinished, improve, state)
    return u, steps


def plate(points):
    """A temperature on the unit square, and the source that keeps it so."""
    y, x = np.ix_(*[np.linspace(0, 1, points)] * 2)
    across, along = x * (1 - x) * np.exp(x), y * (1 - y)
    source = x * (x + 3) * np.exp(x) * along + 2 * across
    return across * along, source / (points - 1) ** 2


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=129, help="along each side")
    parser.add_argument("--mesh", type=int, nargs=2, default=[2, 2], metavar=("ROWS", "COLUMNS"))
    parser.add_argument("--backend", choices=["threads", "mpi"])
    options = parser.parse_args()
    if options.points < 3:
        parser.error("a plate needs 3 or more points along each side")

    grid = P("rows", "columns")
    run = mi.jit(
        solve,
        mesh=Mesh(options.mesh, ("rows", "columns")),
        in_specs=(grid, P()),
        out_specs=(grid, P()),
        backend=options.backend,
    )
    exact, source = plate(options.points)
    u, steps = run(source, 1e-10)
    # Under MPI every rank helps to assemble an array, and one prints.
    error, count = np.abs(np.asarray(u) - exact).max(), int(steps)
    if 0 in u.devices:
        print(f"converged in {count} steps; error against the exact solution: {error:.1e}")


if __name__ == "__main__":
    main()
