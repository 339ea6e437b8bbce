"""A description of a machine, from a preset, from figures, or by measuring."""

import dataclasses
from typing import Self

from meshir._ir.hardware import HardwareFields


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hardware(HardwareFields):
    """One device's rates and memory, and the links between devices."""

    __module__ = "meshir"

    @classmethod
    def measure(cls, backend: str | None = None) -> Self:
        """Times small programs on this machine's threads, or on all ranks of an MPI job."""
        from meshir._planning.measure import measure_fields

        return cls(**measure_fields(backend))
