"""Random, valid sharding annotations for IR."""

from meshir.mlir import ir
from random_programs import deal_axes


def random_sharding(rng, cluster, mesh_rank, tensor, kinds=("sum", "sum", "max", "min", "product")):
    *split, pending = deal_axes(rng, range(mesh_rank), tensor.rank + 1)
    split = [[] if tensor.is_dynamic_dim(dim) else axes for dim, axes in enumerate(split)]
    partial = ""
    if pending and rng.random() < 0.5:
        partial = f", partial = {rng.choice(kinds)}{pending}"
    return ir.Attribute.parse(f"#mesh.shard<{cluster}, {split or [[]]}{partial}>")


def annotate_at_random(rng, program, mesh_rank):
    """Puts constraints, and advice as propagation writes it, on uses of tensors."""
    ops = list(program.walk())
    cluster = next(op for op in ops if op.name == "mesh.cluster")
    name = ir.FlatSymbolRefAttr.get(cluster.attributes["sym_name"].value, cluster.context)
    chance = rng.choice([0.2, 0.6, 1])
    for op in ops:
        if op.parent is None or op.parent.name.startswith(("linalg.", "tensor.")):
            continue
        for index, operand in enumerate(list(op.operands)):
            tensor = operand.type
            while isinstance(tensor, ir.RankedTensorType) and rng.random() < chance * 0.6:
                with op.context, op.location, ir.InsertionPoint(op):
                    attributes = {"shard": random_sharding(rng, name, mesh_rank, tensor)}
                    for flag in ("annotate_for_users", "mesh.inferred"):
                        if rng.random() < 0.5:
                            attributes[flag] = ir.UnitAttr.get()
                    shard = ir.Operation.create("mesh.shard", [tensor], [operand], attributes)
                operand = op.operands[index] = shard.result


def shard_signature_at_random(rng, function, cluster, mesh_rank):
    def draw(tensors):
        shardings = [random_sharding(rng, cluster, mesh_rank, t, ["sum"]) for t in tensors]
        return ir.ArrayAttr.get([ir.DictAttr.get({"mesh.sharding": s}) for s in shardings])

    with function.context:
        function.attributes["arg_attrs"] = draw(function.type.inputs)
        function.attributes["res_attrs"] = draw(function.type.results)
