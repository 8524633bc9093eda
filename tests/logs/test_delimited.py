"""Text logs as people and programs save them give the clean file's numbers, or a clear refusal."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from oeelm.logs.formats import delimited
from oeelm.logs.options import LogOptions
from oeelm.logs.reading import read_logs
from oeelm_client.core.errors import InputError

VALUES = np.random.default_rng(0).normal(size=(40, 3)).round(5)
HEADER = "t,q,dq,u\n"
BODY = "".join(f"{n / 50:.2f},{q},{dq},{u}\n" for n, (q, dq, u) in enumerate(VALUES))
CLEAN = HEADER + BODY


@pytest.fixture(params=[1 << 22, 150], ids=["one block", "many blocks"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", request.param)

    def read(content, **options):
        path = tmp_path / "log [1].csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = {"state": ["q", "dq"], "action": ["u"], "time": "t", "rate": 50} | options
        return read_logs([path], LogOptions(**options))

    return read


def assert_clean(recording, rows=40):
    np.testing.assert_array_equal(recording.steps.states, VALUES[:rows, :2])
    np.testing.assert_array_equal(recording.steps.actions, VALUES[:rows, 2:])
    assert recording.steps.episodes() == 1


def with_line(number, line):
    lines = CLEAN.splitlines()
    lines[number - 1] = line
    return "\n".join(lines) + "\n"


def with_times(write):
    return HEADER + "".join(f"{write(n)},{q},{dq},{u}\n" for n, (q, dq, u) in enumerate(VALUES))


def moment(n):
    return datetime(2024, 12, 31, 23, 59, 59, 600000, UTC) + timedelta(milliseconds=20 * n)


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "# " + CLEAN.replace(",", " "),
    "aligned": "".join("".join(f"{c:>10}" for c in r.split(",")) + "\n" for r in CLEAN.split()),
    "labels like comments": "run," + HEADER + re.sub("(?m)^0", "#1,0", BODY),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
    "quoted and padded": re.sub(r"([^,\n]+)", r'"\1"', CLEAN).replace(",", ", "),
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "separator at the end of the data": HEADER + BODY.replace("\n", ",\n"),
    "header as a comment": "# " + CLEAN,
    "title": "Pendulum, run 3\n\n" + CLEAN,
    "title from a spreadsheet": "Pendulum,,,\n,,,\n" + CLEAN,
    "settings above": "# rate,50\nmass,1.5\n2024-05-01 10:00:00\n" + CLEAN,
    "row of units": HEADER + "s,rad,rad/s,Nm\n" + BODY,
    "empty rows": CLEAN.replace("\n0.20", "\n\n,,,\n  \n0.20") + "\n\n",
    "comments": CLEAN.replace("\n0.20", "\n# a, b, c, d, e, f\n0.20") + "# end\n",
    "no line end": CLEAN.rstrip(),
    "text over two lines": "t,q,dq,u,note\n" + BODY.replace("\n", ',"a, b\nc"\n'),
    "not UTF-8 in another column": ("t,q,dq,u,°C\n" + BODY.replace("\n", ",é\n")).encode("cp1252"),
    "letter case": HEADER.upper() + BODY,
    "epoch seconds": with_times(lambda n: 1726473748.8076696 + n / 50),
    "epoch milliseconds": with_times(lambda n: 1726473748807 + 20 * n),
    "epoch microseconds": with_times(lambda n: 1726473748807669 + 20_000 * n),
    "epoch nanoseconds": with_times(lambda n: 1726473748807669612 + 20_000_000 * n),
    "exponents": with_times(lambda n: f"{n / 50:.18e}"),
    "ISO 8601": with_times(lambda n: moment(n).isoformat()),
    "ISO 8601 with Z": with_times(lambda n: moment(n).isoformat().replace("+00:00", "Z")),
    "ISO 8601 without a zone": with_times(lambda n: moment(n).replace(tzinfo=None)),
}


@pytest.mark.parametrize("form", SAME)
def test_a_saved_form_gives_the_clean_result(read, form):
    recording = read(SAME[form])
    assert_clean(recording)
    assert recording.skipped == 0


@pytest.mark.parametrize(
    "names",
    [
        ["# time(s)", "vx(m/s)", "vy(m/s)", "u"],
        ["t", "q[0]", "q[1]", "W (IMU)"],
        ["t", "^q$", "*", "line"],
    ],
)
def test_names_are_taken_as_written(read, names):
    time = names[0].removeprefix("# ")
    assert_clean(read(",".join(names) + "\n" + BODY, time=time, state=names[1:3], action=names[3:]))


@pytest.mark.parametrize("tail", ["0.80,0.1", "0.80,0.1\n", "0.80,1,2,3e", "0.8\0\0\0", '0.8,"1'])
def test_a_cut_last_line_is_skipped_and_reported(read, tail):
    recording = read(CLEAN + tail)
    assert_clean(recording)
    assert (recording.rows, recording.skipped) == (41, 1)
    assert "cut short" in recording.notes[0]


def test_a_last_value_that_may_be_cut_is_reported(read):
    assert "no line end" in read(CLEAN[:-3]).notes[0]


@pytest.mark.parametrize("above", ["", "Pendulum\n"])
def test_without_a_header_columns_are_numbered_or_named(read, above):
    with pytest.raises(InputError, match=r"no header.*--names"):
        read(above + BODY)
    assert_clean(read(above + BODY, names="t,q,dq,u"))
    numbered = {"time": "column_1", "state": ["column_2,column_3"], "action": ["column_4"]}
    assert_clean(read(above + BODY, **numbered))


def test_the_default_header_of_pandas_is_not_data(read):
    assert_clean(read("0,1,2,3\n" + BODY, time="0", state=["1", "2"], action=["3"]))


@pytest.mark.parametrize(("separator", "half"), [(",", "0.5"), (";", "0,5")])
def test_integers_that_turn_fractional_late(tmp_path, monkeypatch, separator, half):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 10_000)
    path = tmp_path / "log.csv"
    path.write_text(("q,u\n" + "1,2\n" * 12_000).replace(",", separator) + f"{half}{separator}2\n")
    states = read_logs([path], LogOptions(state=["q"])).steps.states
    assert states[:, 0].tolist() == [1] * 12_000 + [0.5]


@pytest.mark.parametrize(
    ("content", "message", "settled_by"),
    [
        (with_times(lambda n: 5000 + 20 * n), "--time-unit", {"time_unit": "ms"}),
        (with_times(lambda n: 0.5 + 20 * n), "--time-unit", {"time_unit": "ms"}),
        (with_times(lambda n: 2 * 10**12 + 20_000_000 * n), "--time-unit", {"time_unit": "ns"}),
        ("Arm,left,day,one\n" + CLEAN, "--skip-lines", {"skip_lines": 1}),
        ("t,q,q,u\n" + BODY, "--names", {"names": "t,q,dq,u"}),
        ("q,dq,u\n" + BODY, "--names", {"names": "t,q,dq,u"}),
    ],
    ids=["ms", "fractional ms", "ns since boot", "wide title", "twins", "short header"],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, message, settled_by):
    with pytest.raises(InputError, match=message):
        read(content, state=["*q"])
    assert_clean(read(content, **settled_by))


def test_a_comma_before_three_digits_is_not_guessed(read):
    content = "q\tdq\tu\n1,234\t2\t0\n2,500\t3\t0\n"
    with pytest.raises(InputError, match=r"line 2, column 'q': '1,234'.*--decimal-comma"):
        read(content, time=None)
    assert read(content, time=None, decimal_comma=True).steps.states[:, 0].tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(30, "0.56,1.2.3,0,0"), "line 30, column 'q': '1.2.3' is not a number"),
        ("\n" + with_line(30, "\n0.56,oops,0,0"), "line 32, column 'q': 'oops'"),
        (with_line(30, '0.56,"1,5",0,0'), "line 30, column 'q': '1,5'"),
        (with_line(30, "0.56,1,0.58,1,2,3"), "line 30 has more fields"),
        (with_line(30, '0.56,"1,2,3'), "line 30: a quote is not closed"),
        (with_times(lambda n: f"01/02/2024 10:00:{n:02}"), "line 2, column 't'.*ISO 8601"),
        ("", "the file is empty"),
        (HEADER, "no row of numbers"),
        ("t,q,dq,u\n0.5,1,,1\n0.52,2,,1\n", "no finite value of 'dq'$"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_refused_by_line_and_value(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("time", ["t", None])
@pytest.mark.parametrize(
    "line", ["0.2,,1,1", "0.2,nan,1,1", "0.2,1,1,-inf", "0.2,1,#N/A,1", "0.2,1", HEADER.strip()]
)
def test_a_bad_row_is_counted_and_no_transition_crosses_it(read, line, time):
    recording = read(with_line(12, line), time=time)
    np.testing.assert_array_equal(recording.steps.states, np.delete(VALUES, 10, axis=0)[:, :2])
    assert np.flatnonzero(recording.steps.first).tolist() == [0, 10]
    assert (recording.rows, recording.skipped) == (40, 1)


def test_a_change_of_label_starts_an_episode(read):
    content = "run,q,dq,u\na,1,1,true\na,2,1,False\nb,3,1,1\nb,4,1,1\n,5,1,1\na,6,1,0\na,7,1,0\n"
    recording = read(content, time=None, episode="run", state=["*"])
    assert recording.channels.state == ["q", "dq"]
    assert recording.steps.states[recording.steps.transitions(), 0].tolist() == [1, 3, 6]
    assert recording.steps.actions[:2, 0].tolist() == [1, 0]
