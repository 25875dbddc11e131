import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import convfast as cf
from convfast._engine import calls, program, targets, threads, tiling

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("CONVFAST_EXAMPLES", "120")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def fresh_plans():
    calls.forget_plans()
    yield
    calls.forget_plans()


@pytest.fixture(params=cf.runtime()["targets"])
def target(request, monkeypatch, fresh_plans):
    """Runs a test once on each vector target that this CPU has."""
    monkeypatch.setattr(targets, "current", request.param)
    return request.param


@pytest.fixture(params=["usual", "tiny"])
def tiles(request, monkeypatch, fresh_plans):
    """Runs a test again with tiles, in-place reading and threads brought down to sizes that the reference can check."""
    if request.param == "tiny":
        usual = tiling.Tiling._best_tile

        def small_tile(self, whole):
            sizes = usual(self, whole)
            limits = [5] * self.lane_axis + [3 * self.lanes + 1, None]
            return [size if index == whole else min(size, limits[index] or size) for index, size in enumerate(sizes)]

        monkeypatch.setattr(tiling.Tiling, "_best_tile", small_tile)
        monkeypatch.setattr(program, "_IN_PLACE_ROW_BYTES", 1)
        monkeypatch.setattr(threads, "SHARE_NANOSECONDS", 1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
