import numpy as np

from convfast._engine.core.geometry import Geometry
from convfast._engine.ops.correlate.request import FilterRequest
from convfast._engine.runtime.plan import Plan

class NonFiniteWeights(ValueError): ...

class Correlation(Plan):
    def __init__(
        self, request: FilterRequest, geometry: Geometry, dtype: np.dtype, work: np.dtype, fill: complex
    ) -> None: ...
