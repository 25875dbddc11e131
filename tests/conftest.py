import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import convfast as cf
from convfast._engine.runtime import cache, targets
from convfast._engine.runtime.plan import set_miniature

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
    cache.forget()
    yield
    cache.forget()


@pytest.fixture(params=cf.runtime()["targets"])
def target(request, monkeypatch, fresh_plans):
    """Runs a test once on each vector target that this CPU has."""
    monkeypatch.setattr(targets, "current", request.param)
    return request.param


@pytest.fixture(params=["usual", "tiny"])
def tiles(request, fresh_plans):
    """Runs a test again with tiles, in-place reading and threads brought down to sizes that the reference can check."""
    set_miniature(request.param == "tiny")
    yield
    set_miniature(False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
