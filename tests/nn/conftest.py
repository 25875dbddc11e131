import pytest

from convfast._engine import threads
from convfast.nn import _calls, _layouts, _schedule


@pytest.fixture(autouse=True)
def fresh_layer_plans():
    _calls.forget_plans()
    yield
    _calls.forget_plans()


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
        monkeypatch.setattr(threads, "SHARE_NANOSECONDS", 1)


@pytest.fixture
def winograd(monkeypatch):
    """Makes Winograd's algorithm win wherever it is allowed, and lists the schedules made for it."""
    usual, made = _schedule.winograd, []

    def free(*arguments):
        made.append(usual(*arguments))
        return made[-1]._replace(cost=0)

    monkeypatch.setattr(_schedule, "winograd", free)
    return made
