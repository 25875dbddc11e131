"""The default number of threads follows a cgroup's quota. The cgroups here are folders of plain files."""

import os

import pytest

import convfast as cf
from convfast._engine.runtime import cores

V1 = "4:memory:/other\n3:cpuset:/other\n2:cpu,cpuacct:/pods/app\n0::/\n", "cgroup cgroup rw,cpu,cpuacct"
V2 = "0::/pods/app\n", "cgroup2 cgroup2 rw,nsdelegate"


def v1(time, folder=""):
    return {f"{folder}cpu.cfs_quota_us": time, f"{folder}cpu.cfs_period_us": 100000}


@pytest.fixture(autouse=True)
def large_host(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "_PROCESS", tmp_path)
    monkeypatch.delenv("CONVFAST_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("version", "root", "files", "expected"),
    [
        (V2, "/", {"pods/app/cpu.max": "200000 100000"}, 2),
        (V2, "/", {"pods/app/cpu.max": "max 100000"}, 64),
        (V2, "/", {"pods/app/cpu.max": "800000 100000", "pods/cpu.max": "125000 50000"}, 3),
        (V2, "/", {"cpu.max": "10000 100000"}, 1),
        (V2, "/", {"pods/app/cpu.max": "9000000 100000"}, 64),
        (V2, "/", {"pods/app/cpu.max": "", "pods/cpu.max": "1 0", "pods/other/cpu.max": "1 1"}, 64),
        (V2, "/pods", {"app/cpu.max": "400000 100000"}, 4),
        (V1, "/", v1(150000, "pods/app/") | v1(-1), 2),
        (V1, "/", v1(-1, "pods/app/") | v1(600000, "pods/"), 6),
        (V1, "/", v1(-1, "pods/app/") | v1(100000, "other/"), 64),
        (V1, "/pods/app", v1(200000), 2),
        (V1, "/elsewhere", v1(200000), 2),
    ],
)
def test_quotas(tmp_path, version, root, files, expected):
    top = tmp_path / "control groups"
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"{text}\n")
    escaped = top.as_posix().replace(" ", r"\040")
    (tmp_path / "cgroup").write_text(version[0])
    (tmp_path / "mountinfo").write_text(
        f"20 1 8:1 / / rw - ext4 /dev/sda1 rw\n37 20 0:33 {root} {escaped} rw shared:9 - {version[1]}\n"
    )
    assert cf.runtime()["workers"] == expected
    with cf.set_workers(-1):
        assert cf.runtime()["workers"] == expected
    with cf.set_workers(7):
        assert cf.runtime()["workers"] == 7


def test_a_system_without_cgroups():
    assert cf.runtime()["workers"] == 64
