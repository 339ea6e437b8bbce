"""Random `linalg.generic` reductions: the maps of a product or a convolution, with any body."""

import numpy as np

import meshir as mi
from random_annotations import shard_signature_at_random
from random_programs import MESH_SHAPES, SIZES, random_mesh

# For two operands and the result, the loops whose sum indexes each dimension.
MAPS = [
    (["i", "k"], ["k", "j"], ["i", "j"]),
    (["i", "j", "k"], ["k", "j"], ["i"]),
    (["i+j", "k"], ["j", "k"], ["i"]),
    (["i+j", "k"], ["j", "k"], ["i", "k"]),
]
OPS = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
}


def tensor(array):
    return f"tensor<{'x'.join(map(str, array.shape))}xf64>"


class RandomGeneric:
    """Reduces `term(x + a, w + b)` with `combiner`."""

    def __init__(self, rng, mesh_shapes=MESH_SHAPES):
        self.rng = rng
        self.mesh = random_mesh(rng, mesh_shapes)
        self.maps = rng.choice(MAPS)
        sizes = [rng.choice([*SIZES, 17, 67]) for _ in "ijk"]
        loops = dict(zip("ijk", np.indices(sizes), strict=True))
        self.indices = [
            tuple(sum(loops[loop] for loop in dim.split("+")) for dim in dims) for dims in self.maps
        ]
        data = np.random.default_rng(rng.randrange(1000))
        shapes = [[index.max() + 1 for index in indices] for indices in self.indices]
        self.args = [data.integers(-3, 4, shape).astype(np.float64) for shape in shapes]
        self.offsets = [rng.choice([0.0, 1.0, -2.0]) for _ in range(2)]
        self.term = rng.choice(["mulf", *OPS])
        self.combiner = rng.choice(["addf", "addf", "maximumf", "minimumf"])

    def expected(self):
        x, w = (self.args[i][self.indices[i]] + self.offsets[i] for i in range(2))
        result = self.args[2].copy()
        OPS[self.combiner].at(result, self.indices[2], OPS[self.term](x, w))
        return result

    def program(self):
        x, w, init = map(tensor, self.args)
        maps = ", ".join(f"affine_map<(i, j, k) -> ({', '.join(dims)})>" for dims in self.maps)
        kinds = ", ".join('"parallel"' if loop in self.maps[2] else '"reduction"' for loop in "ijk")
        left, right = ("%p" if self.offsets[0] else "%u"), ("%q" if self.offsets[1] else "%v")
        shifts = [
            f"{name} = arith.addf {element}, {constant} : f64"
            for name, element, constant in [(left, "%u", "%a"), (right, "%v", "%b")]
            if name != element
        ]
        program = mi.Program.parse(f"""
            mesh.cluster @m(shape = {"x".join(map(str, self.mesh.shape))})
            func.func @main(%x: {x}, %w: {w}, %init: {init}) -> {init} {{
              %a = arith.constant {self.offsets[0]} : f64
              %b = arith.constant {self.offsets[1]} : f64
              %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
                  ins(%x, %w : {x}, {w}) outs(%init : {init}) {{
              ^bb0(%u: f64, %v: f64, %total: f64):
                {" ".join(shifts)}
                %term = arith.{self.term} {left}, {right} : f64
                %next = arith.{self.combiner} %total, %term : f64
                linalg.yield %next : f64
              }} -> {init}
              return %r : {init}
            }}""")
        function = program.module.body.operations[1]
        shard_signature_at_random(self.rng, function, "@m", self.mesh.rank)
        return program
