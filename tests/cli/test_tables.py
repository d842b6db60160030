"""Layouts, number spellings and file formats."""

from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from uijax.cli.tables import TableError, read_signals, write_table

NAN = np.nan
VALUES = [[1.5, -2], [0.25, 1200], [3, 4.5]]
ROWS = "1.5,-2\n0.25,1200\n3,4.5\n"
SPACED = ROWS.replace(",", "  ")


@pytest.fixture
def read(tmp_path):
    def read(text, columns=("u", "y"), encoding="utf-8"):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return read_signals(tmp_path / "log.csv", columns)

    return read


@pytest.mark.parametrize(
    "text",
    [
        *(f"u,y\n{ROWS}".replace(",", separator) for separator in (",", ";", "\t", "|", " ", ", ")),
        *(f"u,y\n{ROWS}".replace(",", separator).replace(".", ",") for separator in ";\t |"),
        *(f"u,y\n{ROWS}".replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n,\n")),
        f'"Run 5" of the tank, March\nRate,100\n\n U , Y \n{ROWS}',
        f"# a rig\n#u,y\n{ROWS}# done\n",
        f"% u y\n{ROWS}",
        f"u y\n# logging started\n{SPACED}",
        f"u (V)  y [m]\n-----  -----\n{SPACED}",
        f"u,y\nV,m/s\n{ROWS}",
        f"u,y\n-,-\n{ROWS}",
        f"Inputs,Outputs\nu,y\n[V],[m]\n{ROWS}End of log\n",
        'u,y\n"1,5",-2\n"0,25","1.200"\n3,"4,5"\n',
        'u,y\n1.5,−2\n2.5D-1,"1,200"\n3,4.5 # checked\n',
        'note,u,y\n"two\nlines",1.5,-2\na;b|c,0.25,1200\n#REF!,3,4.5\nTotal,4.75,1202.5\n',
        "u y note\n1.5 -2 valve open\n0.25 1200\n3 4.5 ok\n",
        "Logger\t\nSamples\t3\t3\nX0\t0.0\t0.0\nX_Value\tu\ty\tComment\n"
        "\t1.5\t-2\n\t0.25\t1200\n\t3\t4.5\n",
    ],
)
def test_saved_forms_read_alike(read, text):
    signals = read(text)
    assert_array_equal(signals.values, VALUES)
    assert signals.sample_time is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(read, encoding):
    signals = read(f"Débit,T (°C)\n{ROWS}", ["DÉBIT", "t"], encoding)
    assert signals.names == ("Débit", "T (°C)")
    assert_array_equal(signals.values, VALUES)


@pytest.mark.parametrize(
    ("text", "columns", "names", "values"),
    [
        (ROWS, ["2", "1"], ("2", "1"), np.fliplr(VALUES)),
        (f"Tank test\n{SPACED}", ["1", "2"], ("Tank", "test"), VALUES),
        (f"flow,level\nV,m\n{ROWS}", ["1", "2"], ("flow", "level"), VALUES),
        (f"Flow rate  Level\n{SPACED}", ["flow rate", "2"], ("Flow rate", "Level"), VALUES),
        ("u,U\n1,2\n", ["U"], ("U",), [[2]]),
        ("y\n1,5\n2,5\n", ["y"], ("y",), [[1.5], [2.5]]),
        ("u;y\n1,500;2\n", ["u"], ("u",), [[1.5]]),
        (
            "u,y\nNA,NaN\n,1\n#N/A,2\n3\n",
            "uy",
            ("u", "y"),
            [[NAN, NAN], [NAN, 1], [NAN, 2], [3, NAN]],
        ),
    ],
)
def test_columns(read, text, columns, names, values):
    signals = read(text, columns)
    assert signals.names == names
    assert_array_equal(signals.values, values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("u,y\n", "no rows of numbers"),
        (f"u,z\n{ROWS}", "no column 'y'; the columns are: 1 u, 2 z"),
        (ROWS, "give a number from 1 to 2"),
        ("u,y,y\n1,2,3\n", "columns 2 and 3"),
        (f"Title\n\nu,y\n{ROWS}1,oops\n", "line 7, column 'y': 'oops' is not a number"),
        (f"u,y\nERR,1\n{ROWS}", "line 2, column 'u'"),
        (f"u,y\nERR,ERR\n{ROWS}", "line 2, column 'u'"),
        (f"u,y\n{ROWS}#DIV/0!,1\n", "line 5, column 'u'"),
        (f"u,y\n{ROWS}inf,1\n", "not finite"),
        ("u;y\n1.5;1\n2,5;1\n", "line 3.*decimal"),
        ("u\ty\n1,500\t1\n2,500\t1\n", "decimal comma or a thousands comma"),
        ("u,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells"),
        (f"u y\n{SPACED}7\n", "line 5 has 1 cells"),
        ('u,y,note\n1,2,"open\n3,4,a\n5,6,b\n', "line 2 has an unclosed quote"),
        ("u,y\n1,\n2,\n", "'y' holds no numbers"),
    ],
)
def test_messages_name_the_cause(read, text, message):
    with pytest.raises(TableError, match=message):
        read(text)


def test_remark_among_samples_hides_none(read):
    with pytest.raises(TableError, match="line 3 is text among the samples"):
        read("1,2,\n3,4,\nsensor on\n" + "5,6,7\n" * 9, ["1"])


def test_long_file_keeps_every_row(read):
    signals = read("u,y\n" + "".join(f"{k},{k % 7}\n" for k in range(5003)))
    assert_array_equal(signals.values[:, 0], np.arange(5003))


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx", "log.mat"])
def test_absent_damaged_and_oversized_files(tmp_path, monkeypatch, name):
    path = tmp_path / name
    with pytest.raises(TableError, match="cannot read"):
        read_signals(path, ["1"])
    path.write_bytes(bytes(range(256)) * 4)
    with pytest.raises(TableError, match="not a"):
        read_signals(path, ["1"])
    monkeypatch.setattr("uijax.cli.tables.table.MAX_BYTES", 1000)
    with pytest.raises(TableError, match="over the limit"):
        read_signals(path, ["1"])


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Cover sheet"])
    sheet = book.create_sheet()
    for row in (["Tank"], [], ["when", "u", "y", "note"]):
        sheet.append(row)
    for minute, row in zip((0, 1, 3), ([1.234, True, "1,5"], [2.345, False, 1], [3, None, "x"])):
        sheet.append([datetime(2024, 1, 2, 23, 59) + timedelta(minutes=minute), *row])
    book.save(tmp_path / "log.xlsx")
    signals = read_signals(tmp_path / "log.xlsx", ["u", "y"])
    assert_array_equal(signals.values, [[1.234, 1], [2.345, 0], [NAN, NAN], [3, NAN]])
    assert (signals.sample_time, signals.time_unit) == (60, "s")
    with pytest.raises(TableError, match="row 6, column 'note'"):
        read_signals(tmp_path / "log.xlsx", ["note"])


def test_matlab(tmp_path):
    path = tmp_path / "log.mat"
    variables = {"t": [0, 0.5, 1], "data": VALUES, "rig": {"u": [7, 8, 9]}, "gain": 2, "b": [1, 2]}
    scipy.io.savemat(path, variables)
    signals = read_signals(path, ["data:1", "3", "rig.u"])
    assert_array_equal(signals.values, np.column_stack([VALUES, [7, 8, 9]]))
    assert signals.sample_time == 0.5
    with pytest.raises(TableError, match="b has 2, t has 3"):
        read_signals(path, ["b"])


def test_writer_keeps_names_as_text_and_never_overwrites(tmp_path):
    path = tmp_path / "out.csv"
    columns = {"=1+1": np.array([0.1, NAN]), "2024": np.array([1, 2]), "y": np.array([3.0, 4.0])}
    write_table(path, columns)
    with pytest.raises(TableError, match="already exists"):
        write_table(path, {"y": np.zeros(1)})
    assert path.read_text() == '"\'=1+1","\'2024","y"\n0.1,1,3.0\nnan,2,4.0\n'
    assert read_signals(path, list(columns)).names == tuple(columns)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    names=st.lists(
        st.text('uyé=+-@#%,;"1', min_size=1, max_size=5), min_size=1, max_size=4, unique=True
    ),
    data=st.data(),
)
def test_round_trip(tmp_path_factory, names, data):
    cell = st.floats(allow_infinity=False, allow_nan=False) | st.just(NAN)
    row = st.lists(cell, min_size=len(names), max_size=len(names))
    rows = data.draw(st.lists(row, max_size=8))
    rows.insert(data.draw(st.integers(0, len(rows))), [1.234] * len(names))
    path = tmp_path_factory.mktemp("round_trip") / "out.csv"
    write_table(path, dict(zip(names, np.array(rows).T)))
    assert_array_equal(read_signals(path, names, time="none").values, rows)
