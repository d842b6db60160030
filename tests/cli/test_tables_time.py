"""Time columns, sample times and gaps."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from uijax.cli.tables import TableError, read_signals


@pytest.fixture
def read(tmp_path):
    def read(header, stamps, time=None, separator=";"):
        rows = [f"{header};y", *(f"{stamp};{k}" for k, stamp in enumerate(stamps))]
        (tmp_path / "log.csv").write_text("\n".join(rows).replace(";", separator))
        return read_signals(tmp_path / "log.csv", ["y"], time)

    return read


def spelled(form, parts=(1, 2, 4)):
    return [form.format(part) for part in parts]


@pytest.mark.parametrize(
    ("header", "stamps", "sample_time", "unit"),
    [
        ("t", spelled("0.{}"), 0.1, None),
        ("Time (sec)", spelled("0,{}"), 0.1, "s"),
        ("TIME_MS", spelled("{}0"), 10, "ms"),
        ("when", spelled("2024-03-01T10:00:00.{}Z"), 0.1, "s"),
        ("when", spelled("01/02/2024 10:0{}"), 60, "s"),
        ("when", spelled("1{}/03/2024", (2, 3, 5)), 86400, "s"),
        ("when", spelled("3/1{}/24", (2, 3, 5)), 86400, "s"),
        ("when", spelled("0{}.03.2024"), 86400, "s"),
        ("when", spelled("March {}, 2024"), 86400, "s"),
        ("when", spelled("0{}-Mar-2024 10:00:00"), 86400, "s"),
        ("when", ["01/02/2024 23:59", "02/02/2024 00:00", "02/02/2024 00:02"], 60, "s"),
        (
            "when",
            spelled("2024-03-31 {}", ("01:00+01:00", "03:00+02:00", "05:00+02:00")),
            3600,
            "s",
        ),
        ("when", ["11:59:00 PM", "12:00:00 AM", "12:02:00 AM"], 60, "s"),
        ("when", spelled("00:0{}.5"), 1, "s"),
        ("Date", spelled("2024030{}"), 86400, "s"),
        ("Date", ["45365.25", "45365.5", "45366"], 21600, "s"),
        ("Date;Time", ["2024/03/01;23:00", "2024/03/02;00:00", "2024/03/02;02:00"], 3600, "s"),
        ("clock;time", spelled("10:00:00;0.{}"), 0.1, None),
    ],
)
def test_sample_time_and_gap(read, header, stamps, sample_time, unit):
    signals = read(header, stamps)
    assert_array_equal(signals.values[:, 0], [0, 1, np.nan, 2])
    assert (signals.sample_time, signals.time_unit) == (pytest.approx(sample_time), unit)


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_space_inside_a_stamp(read, separator):
    signals = read("when", spelled("2024-03-01 10:0{}:00"), separator=separator)
    assert_array_equal(signals.values[:, 0], [0, 1, np.nan, 2])


def test_unit_from_the_units_row(tmp_path):
    (tmp_path / "log.csv").write_text("time,y\nmin,V\n0,1\n2,1\n")
    signals = read_signals(tmp_path / "log.csv", ["y"])
    assert (signals.sample_time, signals.time_unit) == (2, "min")


def test_time_is_chosen_not_guessed(read):
    assert read("k", [2, 4, 6]).sample_time is None
    assert read("k", [2, 4, 6], time="1").sample_time == 2
    assert read("k;T", spelled("0;2{}")).sample_time is None
    assert read("time", [3, 2, 1], time="none").sample_time is None


def test_jitter_and_a_gap_of_days(read):
    times = np.floor(30.6 * np.r_[0:200, 201:400, 40_000:40_200])
    signals = read("time", times)
    assert signals.sample_time == pytest.approx(30.6, abs=0.01)
    assert len(signals.values) == pytest.approx(40_200, abs=10)
    assert_array_equal(signals.values[199:202, 0], [199, np.nan, 200])


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        ([0, 1, 3, 2], "line 5, column 'time': '2' makes time run backward"),
        ([0, 1, 1, 2], "line 4.*repeats"),
        ([0, 1, 2.5, 3.5, 5], "line 4.*uniform"),
        (np.r_[0:50, 50:100:1.2], "varies from 1 to 1.2"),
        ([0, 1, 2, 1e9], "line 5.*too many to fill"),
        ([0, "", 2], "line 3.*without a date or time"),
        (spelled("0{}/03/2024"), "day first or month first"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], "line 4.*not a valid date"),
        (["10:00", "soon", "10:02"], "line 3.*not a date or a time"),
    ],
)
def test_messages_name_the_cause(read, stamps, message):
    with pytest.raises(TableError, match=message):
        read("time", stamps)
