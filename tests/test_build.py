"""What setup.py would compile on the platforms that this one is not."""

import runpy
import sysconfig
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def flags_for(monkeypatch):
    """The compiler's flags for each target that is built."""
    pytest.importorskip("Cython")
    monkeypatch.setattr(pytest.importorskip("setuptools"), "setup", lambda **_: None)
    monkeypatch.delenv("CONVFAST_BUILD_TARGETS", raising=False)
    monkeypatch.chdir(ROOT)

    def flags(platform, archflags="", is_msvc=False):
        monkeypatch.setattr(sysconfig, "get_platform", lambda: platform)
        monkeypatch.setenv("ARCHFLAGS", archflags)
        script = runpy.run_path("setup.py")
        targets = {module.target for module in script["extensions"]} - {None}
        return {target: script["compiler_flags"](target, is_msvc) for target in targets}

    return flags


@pytest.mark.parametrize("archflags", ["", "-arch arm64 -arch x86_64", "-arch x86_64 -arch arm64"])
def test_only_the_intel_half_of_a_universal_build_gets_intel_flags(flags_for, archflags):
    targets = flags_for("macosx-11.0-universal2", archflags)
    assert "-mavx2" in targets["avx2"]
    for flags in targets.values():
        assert all(before == "-Xarch_x86_64" for before, flag in pairwise(flags) if flag.startswith("-m"))


@pytest.mark.parametrize(
    ("platform", "archflags"), [("linux-aarch64", ""), ("win-arm64", ""), ("macosx-11.0-universal2", "-arch arm64")]
)
def test_arm_has_only_the_baseline(flags_for, platform, archflags):
    assert list(flags_for(platform, archflags)) == ["baseline"]


def test_windows_flags_follow_the_compiler(flags_for):
    assert "/arch:AVX512" in flags_for("win-amd64", is_msvc=True)["avx512"]
    assert "-mavx512f" in flags_for("win-amd64")["avx512"]
