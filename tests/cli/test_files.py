import errno
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import convfast as cf
from tests.cli.support import pixels_of


@pytest.mark.parametrize("workers", [1, 2])
def test_a_bad_file_is_named_and_the_rest_are_done(run, photo, workers):
    Path("notes.png").write_text("not a picture")
    shutil.copy("in.png", "last.png")
    with cf.set_workers(workers):
        printed = run("pool in.png notes.png gone.png last.png --max 2 -o out", status=1)
    assert printed.splitlines() == [
        "convfast: notes.png: this is not a PNG, JPEG, TIFF, BMP or .npy file",
        "convfast: gone.png: No such file or directory",
        "convfast: 2 of 4 files failed",
    ]
    assert sorted(os.listdir("out")) == ["in.png", "last.png"]


def test_a_terminal_gets_a_progress_bar(run, photo, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    printed = run("pool in.png gone.png --max 2 -o out", status=1)
    assert "2/2" in printed and "gone.png" in printed


@pytest.mark.parametrize("output", ["in.png", ".", "new/../in.png", "soft.png", "hard.png", "here/in.png"])
@pytest.mark.parametrize("command", ["filter -k blur", "pool --max 2"])
def test_no_input_is_overwritten(run, photo, command, output):
    os.symlink("in.png", "soft.png")
    os.symlink(".", "here")
    os.link("in.png", "hard.png")
    for option in "", "--overwrite":
        assert "would overwrite the input in.png" in run(f"{command} in.png -o {output} {option}", status=1)
    np.testing.assert_array_equal(pixels_of("in.png"), photo)


def test_other_inputs_are_not_overwritten_either(run, photo):
    shutil.copy("in.png", "in_top.png")
    assert "input in_top.png" in run("filter in.png in_top.png -k compass -o .", status=1)
    np.testing.assert_array_equal(pixels_of("in_top.png"), photo)
    np.save("k.npy", [[1]])
    assert "input k.npy" in run("filter in.png -k k.npy -o k.npy", status=1)
    assert "input in.png" in run("sheet in.png -o in.png", status=1)
    assert "input in.png" in run("demo in.png -o in.png", status=1)


@pytest.mark.parametrize("command", ["filter -k blur", "pool --max 2", "sheet --size 64", "demo"])
def test_a_file_is_replaced_only_when_asked(run, photo, command):
    Path("old.png").write_text("an original")
    assert "old.png exists; pass --overwrite" in run(f"{command} in.png -o old.png", status=1)
    assert Path("old.png").read_text() == "an original"
    run(f"{command} in.png -o old.png --overwrite")
    assert pixels_of("old.png").ndim == 3


def test_the_refusal_comes_before_the_work_and_spares_other_files(run, photo):
    Path("shot.tif").write_text("would fail if it were read")
    Path("shot.jpg").write_text("an original")
    assert "shot.jpg exists" in run("filter shot.tif in.png -k blur --format jpg -o .", status=1)
    assert Path("shot.jpg").read_text() == "an original" and Path("in.jpg").exists()


def test_a_file_that_comes_during_the_work_is_not_replaced(run, photo, monkeypatch):
    write_bytes = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda *both: (write_bytes(*both), Path("b.png").write_text("theirs")))
    assert "--overwrite" in run("filter in.png -k blur -o b.png", status=1)
    assert Path("b.png").read_text() == "theirs"


def test_the_demo_replaces_its_own_results(run, photo):
    for output in "", "-o out/", "", "-o out/":
        run(f"demo in.png {output}")
    np.testing.assert_array_equal(pixels_of("demo/in_edges.png"), pixels_of("out/in_edges.png"))


@pytest.mark.parametrize(
    ("argument", "results"),
    [("trip[1]", ["B.JPG", "a.png"]), ("trip*/*.png", ["a.png"]), ("*.png", ["in.png"]), ("trip[1]/a.png", ["a.png"])],
)
def test_folders_and_patterns(run, photo, argument, results):
    os.makedirs("trip[1]/deeper.tif")
    for name in "a.png", "B.JPG", "._a.png", "notes.txt":
        shutil.copy("in.png", f"trip[1]/{name}")
    run(f"filter {argument} -k blur -o out")
    assert sorted(os.listdir("out")) == results


def test_an_argument_without_images_is_named(run, photo):
    os.mkdir("empty")
    printed = run("filter empty *.jpg in.png -k blur -o out", status=1)
    assert "empty: this is a folder" in printed and "*.jpg: No such file" in printed
    assert os.listdir("out") == ["in.png"]


def test_no_two_results_share_a_name(run):
    sources = ["a/x.png", "b/X.png", "c/x.bmp", "d/x-2.png"]
    for level, source in enumerate(sources):
        Path(source).parent.mkdir()
        Image.new("L", (4, 4), level).save(source)
    assert "b/X.png: another result" in run("filter -k blur --format png -o out", *sources, "a/x.png")
    levels = {name: pixels_of(f"out/{name}")[0, 0] for name in os.listdir("out")}
    assert levels == {"x.png": 0, "X-3.png": 1, "x-4.png": 2, "x-2.png": 3}


def test_several_kernels_name_their_results(run, photo):
    run("filter in.png -k gaussian:1.5 -k [1] -k [1,0] -o out")
    assert sorted(os.listdir("out")) == ["in_gaussian_1.5.png", "in_kernel-2.png", "in_kernel.png"]


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("stop", "message", "status"),
    [
        (full_disk, "cannot write old.png: No space", 1),
        (lambda: signal.raise_signal(signal.SIGTERM), "interrupted", 130),
        (lambda: signal.default_int_handler(signal.SIGINT, None), "interrupted", 130),
    ],
)
def test_a_stopped_write_leaves_things_as_they_were(run, photo, monkeypatch, stop, message, status):
    Path("old.png").write_text("an earlier result")
    write_bytes = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda path, content: (write_bytes(path, content[:9]), stop()))
    assert message in run("filter in.png -k blur -o old.png --overwrite", status=status)
    assert sorted(os.listdir()) == ["in.png", "old.png"]
    assert Path("old.png").read_text() == "an earlier result"
