import pytest

from convfast._engine.runtime.plan import set_miniature
from convfast.nn import _layouts, _pooling, _schedule


@pytest.fixture(autouse=True)
def fresh_layer_plans(fresh_plans):
    """Tests here change the costs that plans are made by."""


@pytest.fixture(params=["usual", "tiny"])
def blocks(request, monkeypatch):
    """Runs a test again with blocks, rounds and threads brought down to sizes that the reference can check."""
    if request.param == "tiny":
        monkeypatch.setattr(_schedule, "MOST_CELLS", 6)
        monkeypatch.setattr(_schedule, "CACHE_BYTES", 4000)
        monkeypatch.setattr(_schedule, "WINOGRAD_BYTES", 30_000)
        monkeypatch.setattr(_schedule, "LONGEST_TILE", 3000)
        monkeypatch.setattr(_layouts, "_NEAR_BYTES", 0)
        monkeypatch.setattr(_layouts, "_NEAR_WEIGHT_BYTES", 0)
        monkeypatch.setattr(_pooling, "STAGED_TAPS", 8)
        monkeypatch.setattr(_pooling, "ROUTED", 20)
        set_miniature(True)
    yield
    set_miniature(False)


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)  # its threads spin, which is very slow on a busy machine
    return torch


@pytest.fixture
def winograd(monkeypatch):
    """Makes Winograd's algorithm win wherever it is allowed, and lists the schedules made for it."""
    usual, made = _schedule.winograd, []

    def free(*arguments):
        made.append(usual(*arguments))
        return made[-1]._replace(cost=0)

    monkeypatch.setattr(_schedule, "winograd", free)
    return made
