"""Runs a test's body in a fresh interpreter, under a time and a memory cap, since it might hang or crash."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

import convfast

SANITIZED = "ASAN_OPTIONS" in os.environ  # the sanitizer reserves terabytes, and holds on to what is freed
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's /proc, fork or mprotect")
unsanitized = pytest.mark.skipif(SANITIZED, reason="measures memory")


def python(code, gigabytes=8, **variables):
    """What the code prints. It must exit cleanly, with nothing on standard error."""
    if sys.platform == "linux" and not SANITIZED:
        code = f"import resource; resource.setrlimit(resource.RLIMIT_AS, ({gigabytes} << 30,) * 2)\n{code}"
    roots = os.pathsep.join(str(path) for path in (Path(convfast.__file__).parents[1], Path(__file__).parents[2]))
    environment = {
        **os.environ,
        "CONVFAST_NUM_THREADS": "3",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": roots,
        **variables,
    }
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", code],
        env=environment,
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=600 if SANITIZED else 90,
    )
    complaints = [line for line in done.stderr.splitlines() if "AddressSanitizer failed to allocate" not in line]
    assert (done.returncode, complaints) == (0, []), done.stderr
    return done.stdout.strip()


def isolated(test):
    """The arguments travel as their reprs."""

    @functools.wraps(test)
    def run(**arguments):
        given = {name: str(value) if isinstance(value, Path) else value for name, value in arguments.items()}
        body = (
            f"from {test.__module__} import {test.__name__} as test\ntest.__wrapped__(**{given!r})\nprint('finished')"
        )
        assert python(body).endswith("finished")

    return run


def memory(field):
    """A line of /proc/self/status, in bytes."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field + ":"))
    return int(line.split()[1]) << 10


def peak_growth(work):
    """How far resident memory rises during the work, beyond its result."""
    Path("/proc/self/clear_refs").write_text("5")
    before, result = memory("VmRSS"), work()
    return memory("VmHWM") - before - result.nbytes
