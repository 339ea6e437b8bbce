"""Reads Shardy's attributes and GSPMD's strings."""

import re
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import sdy, stablehlo
from jax.extend.sharding import get_hlo_sharding_from_serialized_proto

from meshir._core.errors import Error
from meshir._core.mesh import Mesh
from meshir._frontends.stablehlo.devices import Axis, Sharding, axes_of, common_mesh, tiled

_ONE_DEVICE = "its choice of one device"


def _parse_gspmd(data: bytes) -> Any:
    try:
        if not data.lstrip().startswith(b"{"):
            return get_hlo_sharding_from_serialized_proto(data)
        return type(get_hlo_sharding_from_serialized_proto(b"")).from_string(data.decode())
    except (RuntimeError, ValueError):
        raise Error(f"{data.decode(errors='replace')!r:.80} is not a GSPMD sharding") from None


class ShardingReader:
    """Keeps the axes that it meets, which make up the module's mesh."""

    def __init__(self, symbols: dict[str, Any]) -> None:
        self._symbols = symbols
        self._used: dict[Axis, None] = {}
        self._meshes: list[list[Axis]] = []
        for op in symbols.values():
            if op.name == "sdy.mesh":
                self._read_mesh(op.attributes["mesh"])

    def mesh(self) -> Mesh | None:
        declared = max(self._meshes, key=lambda axes: axes[0].num_devices, default=[])
        return common_mesh(declared, self._used)

    def _read_mesh(self, attribute: Any, dialect: Any = sdy) -> tuple[list[Axis], list[int]]:
        """The axes, and the device at each position unless they are in order."""
        if isinstance(attribute, ir.FlatSymbolRefAttr):
            attribute, dialect = self._symbols[attribute.value].attributes["mesh"], sdy
        mesh = dialect.MeshAttr(attribute)
        declared = list(map(dialect.MeshAxisAttr, mesh.axes))
        axes = axes_of([axis.size for axis in declared], [axis.name for axis in declared])
        if axes and axes not in self._meshes:
            self._meshes.append(axes)
        return axes, np.ravel([] if mesh.device_ids is None else mesh.device_ids).tolist()

    def _read_axes(self, references: Any, mesh: list[Axis], dialect: Any = sdy) -> tuple[Axis, ...]:
        axes = []
        for reference in map(dialect.AxisRefAttr, references):
            (axis,) = (axis for axis in mesh if axis.name == reference.name)
            if reference.sub_axis_info is not None:
                part = dialect.SubAxisInfoAttr(reference.sub_axis_info)
                stride = axis.stride * axis.size // (part.pre_size * part.size)
                axis = axis._replace(stride=stride, size=part.size, is_part=True)
            axes.append(axis)
        self._used |= dict.fromkeys(axes)
        return tuple(axes)

    def _read_shardy(self, attribute: ir.Attribute) -> Sharding | None:
        view = sdy.TensorShardingAttr(attribute)
        mesh, order = self._read_mesh(view.mesh_or_ref)
        if not mesh:
            return Sharding(loss=_ONE_DEVICE) if order else None
        if other := re.search(r"unreduced=(max|min)", str(attribute)):
            raise Error(f"a pending {other[1]} is not supported; only sums may be unreduced")
        dims = list(map(sdy.DimensionShardingAttr, view.dimension_shardings))
        return Sharding(
            tuple(self._read_axes(dim.axes, mesh) for dim in dims),
            frozenset(i for i, dim in enumerate(dims) if not dim.is_closed),
            self._read_axes(view.replicated_axes, mesh),
            self._read_axes(view.unreduced_axes, mesh),
            "its order of devices" if order else "",
        )

    def _read_gspmd(self, hlo: Any) -> Sharding | None:
        if hlo.is_unknown():
            return None
        if hlo.is_replicated():
            return Sharding()
        kinds = {kind.name for kind in hlo.subgroup_types()}
        if hlo.is_manual() or kinds - {"REPLICATED"}:
            raise Error(f"the GSPMD sharding {hlo} is not supported; export with Shardy")
        if not hlo.is_tiled():
            return Sharding(loss=_ONE_DEVICE)
        devices = np.reshape(hlo.tile_assignment_devices(), hlo.tile_assignment_dimensions())
        sharding = tiled(devices, devices.ndim - (len(kinds) or hlo.replicate_on_last_tile_dim()))
        self._used |= dict.fromkeys(sharding.axes())
        return sharding

    def read(self, attribute: Any) -> list[Sharding | None]:
        """One for each value that `attribute` speaks of, or `None` where it says nothing."""
        if isinstance(attribute, ir.StringAttr):
            if not attribute.value_bytes:
                return [None]
            hlo = _parse_gspmd(attribute.value_bytes)
            return list(map(self._read_gspmd, hlo.tuple_elements() or [hlo]))
        if sdy.TensorShardingPerValueAttr.isinstance(attribute):
            return list(map(self._read_shardy, sdy.TensorShardingPerValueAttr(attribute).shardings))
        if not sdy.TensorShardingAttr.isinstance(attribute):
            raise Error(f"{attribute} is not a sharding")
        return [self._read_shardy(attribute)]

    def read_manual_mesh(self, op: Any) -> tuple[list[Axis], list[int]]:
        """The manual axes of a manual computation, and the order of its mesh's devices."""
        names = set(sdy.ManualAxesAttr(op.attributes["manual_axes"]))
        for key in ("in_shardings", "out_shardings"):
            for sharding in sdy.TensorShardingPerValueAttr(op.attributes[key]).shardings:
                mesh, order = self._read_mesh(sdy.TensorShardingAttr(sharding).mesh_or_ref)
                if mesh:
                    return [axis for axis in mesh if axis.name in names], order
        return [], []

    def read_group_axes(self, attribute: ir.Attribute) -> tuple[Axis, ...]:
        """Of a collective whose groups are given by mesh axes."""
        view = stablehlo.ReplicaGroupMeshAxesAttr(attribute)
        return self._read_axes(view.axes, self._read_mesh(view.mesh, stablehlo)[0], stablehlo)
