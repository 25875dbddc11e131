import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import convfast as cf
from tests.cli.support import pixels_of
from tests.support import windows


def bar(dtype=np.uint8, low=50, high=200):
    pixels = np.full((8, 12), low, dtype)
    pixels[:, 4:8] = high
    return pixels


def test_a_blur_agrees_with_scipy_and_leaves_no_frame(run, photo):
    assert run("filter in.png -k gaussian:1.5 -o out.png") == ""
    expected = ndimage.gaussian_filter(photo.astype(float), 1.5, axes=(0, 1))
    np.testing.assert_allclose(pixels_of("out.png"), expected, atol=0.501)


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535)])
@pytest.mark.parametrize("kernel", ["sobel_x", "[-0.333,-0.333,0,0.333,0.334]"])
def test_edges_of_both_signs_show(run, dtype, white, kernel):
    Image.fromarray(bar(dtype)).save("a.png")
    run(f"filter a.png -k {kernel} -o b.png")
    levels = pixels_of("b.png")[0] / white
    np.testing.assert_allclose(levels[[0, 3, 7, 11]], [0.5, 1, 0, 0.5], atol=0.01)


def test_a_divisor_fixes_the_scale_of_edges(run):
    Image.fromarray(bar()).save("a.png")
    run("filter a.png -k sobel_x --divisor 8 -o b.png")
    assert pixels_of("b.png")[0, [0, 3, 7]].tolist() == [128, 128 + 75, 128 - 75]


def test_round_off_is_not_stretched(run):
    Image.new("L", (30, 30), 201).save("a.png")
    run("filter a.png -k laplacian_of_gaussian:2 -o b.png")
    assert (pixels_of("b.png") == 128).all()


def test_pages_share_one_scale(run):
    tifffile.imwrite("a.tif", np.stack([bar(low=0), bar(low=150)]), metadata=None)
    run("filter a.tif -k sobel_x -o b.tif")
    assert tifffile.imread("b.tif")[:, 0, 3].tolist() == [255, 160]


@pytest.mark.parametrize(
    ("dtype", "output"),
    [("uint8", "b.npy"), ("uint8", "b.tif --depth float"), ("float32", "b.tif"), ("int16", "b.tif")],
)
def test_raw_values(run, dtype, output):
    tifffile.imwrite("a.tif", bar(dtype))
    run(f"filter a.tif -k sobel_x -o {output}")
    result = np.load("b.npy") if output == "b.npy" else tifffile.imread("b.tif")
    np.testing.assert_array_equal(result, ndimage.sobel(bar(float), 1))


def test_a_complex_kernel_gives_its_magnitude_in_an_image(run, photo):
    run("filter in.png -k gabor:0.3 -o b.npy")
    run("filter in.png -k gabor:0.3 -o b.png")
    magnitude = np.abs(np.load("b.npy"))
    assert np.load("b.npy").dtype == np.complex64
    np.testing.assert_allclose(pixels_of("b.png"), magnitude / magnitude.max() * 255, atol=0.51)


@pytest.mark.parametrize(
    ("arguments", "options", "divisor"),
    [
        ("--padding valid --stride 2x3", {"padding": "valid", "stride": (2, 3)}, 1),
        ("--padding 2x0 --border wrap --divisor sum", {"padding": (2, 0), "border": "wrap"}, 21),
        ("--padding full --fill 9 --divisor 1/2", {"padding": "full", "fill": 9}, 0.5),
    ],
)
def test_filter_options(run, photo, arguments, options, divisor):
    for flag, function in ("", cf.correlate), ("--flip", cf.convolve):
        run(f"filter in.png -k [1,2,3;4,5,6] -o b.npy --overwrite {arguments} {flag}")
        expected = function(photo, [[1, 2, 3], [4, 5, 6]], axes=(0, 1), **options) / divisor
        np.testing.assert_allclose(np.load("b.npy"), expected, rtol=1e-5)


def test_compass_pictures_are_named_for_their_direction(run):
    Image.fromarray(np.pad(np.full((5, 5), 200, np.uint8), 4)).save("a.png")
    run("filter a.png -k compass -o out")
    assert sorted(os.listdir("out")) == sorted(f"a_{name}.png" for name in cf.kernels.compass())
    assert pixels_of("out/a_top.png")[9, 6] == pixels_of("out/a_right.png")[6, 3] == 255


def test_a_median_is_a_kernel_and_may_start_a_chain(run, photo):
    median = np.median(windows(photo, (3, 5), border="symmetric", axes=(0, 1)), (-2, -1))
    run("filter in.png -k median:3,5 -o a.png")
    np.testing.assert_array_equal(pixels_of("a.png"), median)
    run("filter in.png -k median:3,5 --then sobel_x --depth float -o b.tif")
    slopes = cf.correlate(median, cf.kernels.get("sobel_x"), border="symmetric", axes=(0, 1))
    np.testing.assert_allclose(tifffile.imread("b.tif"), slopes, atol=1e-3)
    assert "no weights" in run("filter in.png -k median:3 --divisor 2 -o c.png", status=1)
    assert "no weights" in run("kernels median:3", status=1)


@pytest.mark.parametrize(
    ("flag", "reduce"), [("max", np.max), ("min", np.min), ("avg", np.mean), ("median", np.median)]
)
def test_pools(run, photo, flag, reduce):
    run(f"pool in.png --{flag} 2 -o b.png")
    np.testing.assert_array_equal(pixels_of("b.png"), np.rint(reduce(photo[:, :16].reshape(6, 2, 8, 2, 3), (1, 3))))
    run(f"pool in.png --{flag} 3 --stride 2 --ceil --depth float -o b.tif")
    np.testing.assert_allclose(tifffile.imread("b.tif")[-1, -1], reduce(photo[10:, 14:], (0, 1)), rtol=1e-6)


@pytest.mark.parametrize(
    "command",
    [
        "filter -k gaussian:1",
        "filter -k sharpen",
        "pool --avg 2",
        "pool --max 2",
        "pool --min 2",
        "pool --median 2",
        "filter -k median:5",
    ],
)
def test_hidden_colours_do_not_bleed(run, command):
    pixels = np.full((12, 12, 4), (0, 255, 0, 0), np.uint8)
    pixels[3:9, 3:9] = 200, 10, 30, 255
    Image.fromarray(pixels).save("a.png")
    run(f"{command} a.png -o b.png")
    result = pixels_of("b.png")
    assert np.unique(result[result[..., 3] > 0][:, :3], axis=0).tolist() == [[200, 10, 30]]
    if "gaussian" in command:
        np.testing.assert_allclose(result[..., 3], ndimage.gaussian_filter(pixels[..., 3] * 1.0, 1), atol=0.51)


@pytest.mark.parametrize("alpha", [255, 100])
@pytest.mark.parametrize("options", ["-k sobel_x --stride 2", "-k emboss --padding valid", "-k blur"])
def test_even_alpha_changes_nothing(run, photo, alpha, options):
    Image.fromarray(np.insert(photo, 3, alpha, -1)).save("a.png")
    run(f"filter a.png in.png {options} -o out")
    np.testing.assert_allclose(pixels_of("out/a.png")[..., :3], pixels_of("out/in.png").astype(int), atol=1)
    assert (pixels_of("out/a.png")[..., 3] == alpha).all()


@pytest.mark.parametrize(
    ("arguments", "message", "status"),
    [
        ("filter in.png -k sharpn -o b.png", "did you mean sharpen", 1),
        ("filter in.png -k box:40 --padding valid -o b.png", "in.png: ", 1),
        ("filter in.png -k blur --padding 999999999 -o b.png", "in.png: ", 1),
        ("filter in.png -k sobel_x --divisor sum -o b.png", "sums to 0", 1),
        ("filter in.png -k blur --fill 1 --border wrap -o b.png", "--fill", 1),
        ("filter in.png -k blur --divisor 0 -o b.png", "divide by 0", 2),
        ("filter in.png -k blur --stride 0 -o b.png", "--stride", 2),
        ("filter in.png -k blur -o b.gif", ".png", 1),
        ("filter in.png -k blur --format tif -o b.png", "disagrees", 1),
        ("filter in.png -k compass -o b.png", "must be a folder", 1),
        ("filter in.png -k blur -o in.png/b.png", "cannot write", 1),
        ("filter in.png -k blur --quality 0 -o b.jpg", "1 to 100", 2),
        ("filter in.png -k blur --quality 80 -o b.png", "for JPEG", 1),
        ("filter in.png -k blur --then compass -o b.png", "one kernel", 1),
        ("filter in.png -k blur --then sharpn -o b.png", "did you mean sharpen", 1),
        ("filter in.png -k unsharp -o b.png", "unsharp:SIGMA", 1),
        ("sheet .", "folder", 1),
        ("pool in.png -o b.png", "--max", 2),
        ("sheet missing.png", "missing.png: No such file", 1),
        ("", "filter", 2),
    ],
)
def test_mistakes_get_a_message(run, photo, arguments, message, status):
    assert message in run(arguments, status=status)
    assert os.listdir() == ["in.png"]


def test_an_unsharp_mask(run, photo):
    assert run("filter in.png -k unsharp:1.5,0.7 -o b.png") == ""
    detail = photo - ndimage.gaussian_filter(photo.astype(float), 1.5, axes=(0, 1))
    np.testing.assert_allclose(pixels_of("b.png"), np.clip(photo + 0.7 * detail, 0, 255), atol=0.501)


def test_a_chain_is_rounded_and_strided_once(run, photo):
    run("filter in.png -k sharpen -k identity --then blur --then box:3 --stride 2 -o out")
    for first in "sharpen", "identity":
        expected = photo.astype(float)
        for weights in cf.kernels.get(first), cf.kernels.get("blur"), cf.kernels.box(3):
            expected = ndimage.correlate(expected, weights[..., None])
        np.testing.assert_allclose(pixels_of(f"out/in_{first}.png"), expected[::2, ::2].clip(0, 255), atol=0.501)


@pytest.mark.parametrize("chain", ["gaussian:5 --then laplacian", "laplacian --then gaussian:5"])
def test_a_chain_with_an_edge_kernel_shows_its_edges(run, chain):
    Image.fromarray(np.repeat(bar(), 10, 1)).save("a.png")
    run(f"filter a.png -k {chain} -o b.png")
    result = pixels_of("b.png")
    assert (result[0, 0], result.min(), result.max()) == (128, 1, 255)


def test_a_divisor_divides_a_chain_once(run, photo):
    run("filter in.png -k [4] --then [3] --divisor 12 -o b.png")
    run("filter in.png -k [4] --then [3] --divisor sum -o c.png")
    np.testing.assert_array_equal([pixels_of("b.png"), pixels_of("c.png")], [photo, photo])


def test_the_scale_of_edges_is_printed(run):
    Image.fromarray(bar()).save("a.png")
    [divisor] = re.findall(r"--divisor ([\d.]+)", run("filter a.png -k sobel_x -o b.png"))
    assert run(f"filter a.png -k sobel_x --divisor {divisor} -o c.png") == ""
    np.testing.assert_array_equal(pixels_of("b.png"), pixels_of("c.png"))


def test_jpeg_quality(run, photo):
    run("filter in.png -k identity --quality 30 -o b.jpg")
    Image.fromarray(photo).save("c.jpg", quality=30, subsampling=0)
    np.testing.assert_array_equal(pixels_of("b.jpg"), pixels_of("c.jpg"))


def test_the_examples_in_the_help_run(run, photo):
    os.mkdir("photos")
    for name in "photo.jpg", "photos/a.jpg", "terrain.tif":
        Image.fromarray(photo).save(name)
    Path("kernel.csv").write_text("1,2,1")
    examples = re.findall(r"^  convfast (.+)", run("--help"), re.MULTILINE)
    assert len(examples) > 3 and examples[0] in run("filter --help")
    for example in examples:
        run("", *shlex.split(example))
    assert "not a chain" in " ".join(run("filter --help").split())


def test_a_kernel_that_brightens_gets_a_hint(run, photo):
    assert "sums to 4" in run("filter in.png -k [1,2,1] -o b.png")


@pytest.mark.parametrize(
    ("module", "command", "extra"), [("PIL", "sheet in.png", "image"), ("skimage", "demo", "demo")]
)
def test_a_missing_library_names_its_extra(photo, module, command, extra):
    code = f"import runpy, sys; sys.modules[{module!r}] = None; runpy.run_module('convfast', run_name='__main__')"
    environment = {**os.environ, "PYTHONPATH": str(Path(cf.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", code, *command.split()], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 1
    assert done.stderr.endswith(f"pip install '.[{extra}]'\n") and done.stderr.count("\n") == 1


@pytest.mark.parametrize("mode", ["RGB", "LA", "CMYK", "F", "1"])
@pytest.mark.parametrize("size", [(300, 200), (1, 1)])
def test_sheet_takes_any_image(run, photo, mode, size):
    Image.fromarray(photo).resize(size).convert(mode).save("a.tif")
    run("sheet a.tif --size 64")
    run("sheet a.tif --size 64 -k blur -o out")
    assert pixels_of("sheet.png").size > 8 * pixels_of("out/a_sheet.png").size


def test_demo(run, photo):
    printed = run("demo")
    assert cf.runtime()["target"] in printed and "threads" in printed and " ms" in printed
    assert pixels_of("demo/astronaut_edges.png").shape == (512, 512, 3)
    run("demo in.png")
    slopes = [ndimage.sobel(photo[..., 0].astype(float), axis) for axis in (0, 1)]
    np.testing.assert_allclose(
        pixels_of("demo/in_edges.png")[..., 0], np.minimum(np.hypot(*slopes) / 2, 255), atol=0.51
    )


def test_listings(run):
    assert f"target   {cf.runtime()['target']}" in run("info")
    listing = run("kernels")
    assert all(name in listing for name in [*cf.kernels.names(), "compass", "[1 2 1; 2 4 2; 1 2 1]/16"])
