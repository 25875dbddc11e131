import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import convfast as cf


@pytest.fixture
def frame(rng):
    index = pd.date_range("2021-03-27", periods=60, freq="h", tz="Europe/Paris", name="when")  # over a change of clocks
    frame = pd.DataFrame(rng.random((60, 4)), index, pd.Index(list("abcd"), name="station"))
    frame.attrs["source"] = "test"
    return frame.mask(frame < 0.2)


def test_every_function_keeps_the_labels(function, frame):
    result = function(frame, nan="omit")
    axes = None if "kernel" in function.keywords else 0
    assert_array_equal(result, function(frame.to_numpy(), axes=axes, nan="omit"))
    assert_index_equal(result.columns, frame.columns)
    assert result.index.equals(frame.index if len(result) == 60 else frame.index[1::3]) and result.index.name == "when"
    assert result.attrs == frame.attrs


def test_rolling(frame):
    options = {"padding": "causal", "nan": "omit"}
    assert_frame_equal(cf.mean_filter(frame, 5, **options), frame.rolling(5, 1).mean())
    assert_series_equal(cf.max_filter(frame.a, 4, nan="omit"), frame.a.rolling(4, 1, center=True).max())
    assert_frame_equal(cf.min_filter(frame, 2, axes="columns", **options), frame.T.rolling(2, 1).min().T)
    assert_frame_equal(cf.correlate(frame, [-1, 1], padding="causal", fill=np.nan), frame.diff())
    assert_array_equal(cf.mean_filter(frame, (3, 3)), cf.mean_filter(frame.to_numpy(), 3))


def test_column_types():
    columns = {"Int64": [2, None, 6], "Float32": [1, 2, None], "boolean": [True, None, False], "bool": [0, 1, 1]}
    frame = pd.DataFrame({dtype: pd.Series(values, dtype=dtype) for dtype, values in columns.items()})
    expected = frame.astype(float).rolling(2, 1).mean()
    assert_frame_equal(cf.mean_filter(frame, 2, nan="omit"), expected)
    for name in columns:
        assert_series_equal(cf.mean_filter(frame[name], 2, nan="omit"), expected[name], check_dtype=False)
    assert cf.max_filter(pd.Series([2**62 + 1, 0]), 3).tolist() == [2**62 + 1] * 2
    with pytest.raises(TypeError, match="column 'name' of x has dtype"):
        cf.mean_filter(frame.assign(name=list("xyz")), 2)


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.RangeIndex(4), pd.Index([0.5, 2.5])),
        (pd.Index([1, 3, 5, 9], "Int64"), pd.Index([2.0, 7.0])),
        (pd.to_timedelta([0, 2, 4, 8], "min"), pd.to_timedelta([1, 6], "min")),
        (pd.period_range("2020", periods=4, freq="M"), pd.PeriodIndex(["2020-01", "2020-03"], freq="M")),
        (pd.Index(list("abcd")), pd.Index(list("ac"))),
        (pd.MultiIndex.from_product([[1, 2], [1, 2]]), pd.MultiIndex.from_tuples([(1, 1), (2, 1)])),
    ],
)
def test_the_index_of_a_pool(index, expected):
    assert_index_equal(cf.max_pool(pd.Series(range(4), index), 2).index, expected)


def test_a_bank_lies_side_by_side(frame):
    kernels = {"same": [1], "twice": [2]}
    assert_series_equal(cf.filter_bank(frame.a, kernels)["twice"], frame.a * 2, check_names=False)
    assert_frame_equal(cf.filter_bank(frame, kernels)["twice"], frame * 2)
    assert cf.filter_bank(frame, [[1], [2]]).columns.names == ["kernel", "station"]
    assert cf.filter_bank(frame, {(1, 2): [1]}).columns[0] == ((1, 2), "a")


def test_out(frame):
    expected, view = cf.mean_filter(frame, 3), frame[:]
    assert cf.mean_filter(frame, 3, out=frame) is frame
    assert_frame_equal(frame, expected)
    assert frame.equals(view) == (int(pd.__version__.partition(".")[0]) < 3)  # copy on write
    out = pd.Series([0, 0, 0], dtype="u1")
    assert cf.correlate([1, 2, 900], [0.8], out=out).tolist() == [1, 2, 255]
    with pytest.raises(ValueError, match="out has shape"):
        cf.max_pool(frame, 2, out=frame)
    with pytest.raises(TypeError, match="out has dtypes"):
        cf.max_filter(frame, 2, out=frame.astype({"a": "f4"}))
