"""Parquet, and several files."""

from datetime import datetime, timedelta

import polars as pl
import pytest

from oeelm.logs.options import LogOptions
from oeelm.logs.reading import read_logs
from oeelm_client.core.errors import InputError


@pytest.mark.parametrize(
    "times",
    [
        [datetime(2024, 1, 1) + timedelta(seconds=n / 10) for n in range(3)],
        [timedelta(seconds=n / 10) for n in range(3)],
        [1_726_473_748_807_669_612 + n * 10**8 for n in range(3)],
        [0.0, 0.1, 0.2],
    ],
)
def test_parquet_with_nested_columns(tmp_path, times):
    path = tmp_path / "log[1].parquet"
    columns = {
        "t": times,
        "q": [[1, 2], [3, 4], [5, 6]],
        "arm": [{"on": n > 0, "u": pl.Series([n / 2])} for n in range(3)],
        "v": pl.Series([[7.0], [8.0], [9.0]], dtype=pl.Array(pl.Float32, 1)),
    }
    pl.DataFrame(columns).write_parquet(path)
    steps = read_logs([path], LogOptions(["q[*]", "v[0]"], ["arm.*"], time="t", rate=10)).steps
    assert steps.states.tolist() == [[1, 2, 7], [3, 4, 8], [5, 6, 9]]
    assert steps.actions.tolist() == [[0, 0], [1, 0.5], [1, 1]]


def test_several_files_are_several_episodes_whatever_their_order_of_columns(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    paths[0].write_text("q,v\n1,10\n2,20\n")
    pl.DataFrame({"v": [20, 30], "more": 0, "q": [2, 3]}).write_parquet(paths[1])
    steps = read_logs(paths, LogOptions(["*"])).steps
    assert steps.states.tolist() == [[1, 10], [2, 20], [2, 20], [3, 30]]
    assert steps.transitions().tolist() == [0, 2]
    with pytest.raises(InputError, match=r"a\.csv.*no column matches 'more'"):
        read_logs(paths[::-1], LogOptions(["*"]))


def test_a_file_that_is_not_parquet(tmp_path):
    (tmp_path / "log.parquet").write_text("q\n1\n2\n")
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read_logs([tmp_path / "log.parquet"], LogOptions(["q"]))
