import numpy as np

from convfast._engine.core.geometry import Geometry
from convfast._engine.ops.pool.request import PoolRequest
from convfast._engine.runtime.plan import Plan

class Pooling(Plan):
    def __init__(
        self,
        request: PoolRequest,
        geometry: Geometry,
        dtype: np.dtype,
        work: np.dtype,
        fill: complex,
        takes_footprint: bool,
    ) -> None: ...

class Morphology(Pooling):
    def __init__(self, strided: Geometry, subtracts: bool, *arguments: object) -> None: ...
