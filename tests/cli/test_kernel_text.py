from pathlib import Path

import numpy as np
import pytest

from convfast import kernels
from convfast.cli.kernel_choice import LIBRARY, choose

EXPECTED = [[0.25, 0, -1], [2, 0.5, -2]]


def from_file(tmp_path, content):
    path = tmp_path / "kernel.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return choose(str(path))[0].weights


@pytest.mark.parametrize(
    "content",
    [
        "0.25 0 -1\n2 0.5 -2",
        "  .25   0  -1 \r\n\r\n  +2   5e-1  −2.\r\n",
        "1/4\t0\t-1\r2\t1 / 2\t-2\r",
        "0.25\t\t0\t-1\n2\t\t0.5\t\t-2",
        "```\n0.25 0 -1\n2 0.5 -2\n```",
        "\ufeff0.25,0,-1\r\n,,\r\n2,0.5,-2\r\n",
        "0.25, 0, -1,\n2, 0.5, -2,",
        ",0.25,0,-1,,\n,2,0.5,-2,,",
        "0,25;0;-1\n;;\n2;0,5;-2",
        "sep=;\n0.25; 0; -1;\n2; 0.5; -2;",
        "0,25\t0\t-1\n2\t0,5\t-2",
        "0,25 0 -1\n2 0,5 -2",
        '"0,25",0,-1\n2,"0,5",-2',
        "My kernel, 2 x 3; version 2\n\n0.25 0 -1\n2 0.5 -2",
        "Sobel 3x3;;\n0,25;0;-1\n2;0,5;-2",
        "V1,V2,V3\n0.25,0,-1\n2,0.5,-2",
        "Schärfen\n0.25 0 -1\n2 0.5 -2".encode("cp1252"),
        "# 1 2 3\n0.25 0 -1  % top\n2 0.5 -2",
        "0.25 0 -1; 2 0.5 -2",
        "0.25, 0, -1;\n2, 0.5, -2;",
        "Edges [mine]\nk = [1 0 -4\n     8 2 -8] / 4;",
        "[[0.25, 0,\n  -1],\n [2, 0.5, -2]]",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    np.testing.assert_array_equal(from_file(tmp_path, content), EXPECTED)


@pytest.mark.parametrize(
    ("content", "weights"),
    [("0,25;0,5;0,25", [[0.25, 0.5, 0.25]]), ("1,1\n1,-1", [[1, 1], [1, -1]]), ("1\n2\n1", [[1], [2], [1]])],
)
def test_narrow_files(tmp_path, content, weights):
    np.testing.assert_array_equal(from_file(tmp_path, content), weights)


@pytest.mark.parametrize(
    "content", ["0 1 2\n-1 0 1\n-2 -1 0", "0 1\n-1 0", "1 2 3", "1\n2\n3", "1.0 2 3\n4 5 6", "0.0 5 5\n1 5 5"]
)
def test_weights_that_happen_to_count(tmp_path, content):
    np.testing.assert_array_equal(from_file(tmp_path, content), np.loadtxt(content.splitlines(), ndmin=2))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\n1 2 3\n\n4 5", "line 4: row 2 has 2 numbers, but row 1 has 3"),
        ("1 O -1\n1 0 -1", "line 1: 'O'"),
        ("1, 0, one\n1, 0, 1", "line 1: 'one'"),
        ("nan nan\n1 2", "line 1: 'nan'"),
        ("#DIV/0!,1\n1,2", "line 1: '#DIV/0!'"),
        ("Jan-16,8-Jan\n1,2", "line 1: 'Jan-16'"),
        ("1,,3\n4,5,6", "line 1: a cell is empty"),
        ("1\t\t\n\t1\t\n\t\t1", "line 2: a cell is empty"),
        ("1\t\t1\n2\t\t2", "line 1: a cell is empty"),
        ("0,25\n0,5\n0,25", "line 1: '0,25' may be one number or two"),
        ("1\t1,000\n2\t3", "line 1: '1,000' is ambiguous"),
        ("1;2\n1.000;3", "line 2: '1.000' is ambiguous"),
        ("0,5;1\n1.5;3", "line 2: '1.5' is ambiguous"),
        ("0,05,0,05\n0,05,0,05", "line 1: '05'"),
        ("0,1\n1,2\n3,-4", "line 1 may be column numbers"),
        ("0,1,2\n0.25,0.5,0.25\n0.5,1.0,0.5", "line 1 may be column numbers"),
        ("1 2 3\n1 0 -1\n2 0 -2\n1 0 -1", "line 1 may be column numbers"),
        ("0,1.0,0.0,-1.0\n1,2.0,0.0,-2.0\n2,1.0,0.0,-1.0", "first column may be row numbers"),
        (",0,1,2\n0,1,0,-1\n1,2,0,-2\n2,1,0,-1", "first column may be row numbers"),
        ("\t0\t1\t2\n0\t1\t2\t1", "first column may be row numbers"),
        ('"","V1","V2","V3"\n"1",1,0,-1\n"2",2,0,-2\n"3",1,0,-1', "first column may be row numbers"),
        ('"";"V1";"V2"\n"1";1;-1\n"2";2;-2\n"3";1;-1', "first column may be row numbers"),
        ('"","V1","V2","V3"\n"1",1,2,1', "first column may be row numbers"),
        ('"V1" "V2" "V3"\n"1" 1 0 -1\n"2" 2 0 -2', "first column may be row numbers"),
        ("1 2\n3 1/0", "line 2: '1/0' is not a finite"),
        ("[1 2\n3 4\n5]", "line 3"),
        ("only a title", "no rows"),
        ("", "no rows"),
        ("1 2".encode("utf-16"), "UTF-8"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        from_file(tmp_path, content)


@pytest.mark.parametrize(
    "argument",
    [
        "[0.25 0 -1; 2 0.5 -2]",
        "[1/4,0,-1;2,1/2,-2;]",
        "0.25 0 -1; 2 0.5 -2",
        "[1 0 -4; 8 2 -8]/4",
        "(1/4) * [1 0 -4; 8 2 -8]",
        "[0.25 2; 0 0.5; -1 -2]'",
        "[[0.25, 0, -1], [2, 0.5, -2]]",
    ],
)
def test_inline(argument):
    np.testing.assert_array_equal(choose(argument)[0].weights, EXPECTED)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("[1 2; 3]", "row 2 has 1"),
        ("[0,5 0,5]", "mixes commas and spaces"),
        ("[1 - 1]", "'-' is not a number"),
        ("[1", "quotes"),
        ("[1 2] [3 4]", "more than one"),
        ("[1 2] + 1", "only a factor"),
        ("[]", "no rows"),
        ("gausian:2", "did you mean gaussian"),
        ("gaussian", "gaussian:SIGMA"),
        ("gaussian:2,5", "decimals take a point"),
        ("gaussian:1e9", "too large"),
        ("box:2.5", "integer"),
        ("sharpen:2", "no parameters"),
        ("missing.txt", "no such file"),
    ],
)
def test_bad_arguments(argument, message):
    with pytest.raises(ValueError, match=message):
        choose(argument)


def test_names_and_arrays(run):
    np.testing.assert_array_equal(choose("Left Sobel")[0].weights, kernels.get("left_sobel"))
    np.testing.assert_array_equal(choose("Gaussian:2.5")[0].weights, kernels.gaussian(2.5))
    np.testing.assert_array_equal(choose("motion-blur:5,90")[0].weights, kernels.box((5, 1)))
    np.save("k.npy", np.array([1, 2, 1], np.uint8))
    assert run("kernels k.npy") == "1 2 1\n"
    np.save("k.npy", np.ones((2, 2, 2)))
    assert "(2, 2, 2)" in run("kernels k.npy", status=1)


@pytest.mark.parametrize("name", [name for name in LIBRARY if not name.startswith("gabor")])
def test_printed_kernels_read_back(run, name):
    Path("k.txt").write_text(run(f"kernels {name}"))
    np.testing.assert_array_equal(choose("k.txt")[0].weights, choose(name)[0].weights)
