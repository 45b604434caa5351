"""tools/export.sql and tools/import.sql."""

import json
import subprocess

import pytest

from support.psql_tools import TOOLS, run_tool

AWKWARD = 'C:\\new\\. "é😀",\t\r\n\x01\x02\u2028\ufeff\\N'
EVENTS = [
    ("a", {"type": "NoData"}),
    (AWKWARD, {"type": AWKWARD, "data": {AWKWARD: AWKWARD, "none": None},
               "metadata": {"none": None}, "tags": ["z", AWKWARD],
               "id": AWKWARD, "source": "/shop", "subject": AWKWARD,
               "time": "1900-02-03T04:05:06.000007+05:30"}),
    (None, {"type": "NoStream", "tags": ["t"], "data": [1.5, 10**30]}),
    ("a", {"type": "NullData", "data": None, "metadata": {}}),
]


def stored(db):
    with db.connect() as conn:
        return conn.execute("""
            SELECT stream_id, stream_version, type, data::text, metadata::text,
                   tags, id, source, subject, time
            FROM syncsub_events ORDER BY global_position""").fetchall()


@pytest.fixture(scope="module")
def origin(session_cluster):
    db = session_cluster.create_database("json_lines_origin")
    with db.connect() as conn:
        conn.execute("ALTER DATABASE json_lines_origin"
                     " SET TimeZone = 'Europe/Amsterdam'")
        for stream, event in EVENTS:
            conn.execute("SELECT syncsub_import(%s, %s)",
                         [stream, json.dumps(event)])
    return db


@pytest.fixture(scope="module")
def export(origin):
    return run_tool(origin, "export").stdout


@pytest.mark.parametrize("saved", [
    pytest.param(lambda text: text, id="clean"),
    pytest.param(lambda text: text.replace("\n", "\r\n"), id="crlf"),
    pytest.param(lambda text: text.replace("\n", "\r"), id="cr"),
    pytest.param(lambda text: "\ufeff" + text, id="byte-order mark"),
    pytest.param(lambda text: '\ufeff{}\r\n{}\n\ufeff{}\r\ufeff{}'.format(
        *text.split("\n")), id="joined files"),
    pytest.param(lambda text: "\t" + text.replace('": ', '":\t'), id="tabs"),
    pytest.param(lambda text: "\n" + text.replace("\n", "\n\n \t\n"),
                 id="blank lines"),
    pytest.param(lambda text: text.rstrip("\n"), id="no final newline"),
    pytest.param(lambda text: text.replace('version": 2', 'version": 2.0'),
                 id="version with a point"),
])
def test_round_trip(db, origin, export, saved):
    result = run_tool(db, "import", input=saved(export))
    assert "already stored: 4" in result.stderr
    assert stored(db) == stored(origin)


def test_importing_again_stores_only_what_is_new(db, origin, export):
    expected = stored(origin)
    run_tool(db, "import", input=export.split("\n")[0])
    assert stored(db) == expected[:1]
    for target in db, db, origin:
        run_tool(target, "import", input=export)
        assert stored(target) == expected


def test_a_bad_line_is_named_and_nothing_is_stored(db, export):
    first, rest = export.split("\n", 1)
    good = {"stream_id": "b", "id": "1", "type": "T"}
    for line, cause in [
        ('{"type": "Cut', "invalid input syntax for type json"),
        ("\\.", "invalid input syntax for type json"),
        (r'{"data": "C:\dir"}', r'Escape sequence "\d" is invalid'),
        (r'{"data": "\u0000"}', "cannot be converted to text"),
        ('{"data": "a\tb"}', "0x09 must be escaped"),
        ('{"data": "a\x01\x01b"}', "control character"),
        ('{"data": "a\x00b"}', "control character"),
        ("\x1a", "control character"),
        (json.dumps(good) * 2, "joining files"),
        (json.dumps(good) + "\ufeff" + json.dumps(good), "joining files"),
        (json.dumps(good).replace(",", ",\n"), "one whole JSON object"),
        (json.dumps(good, indent=2), "must be on one line"),
        (json.dumps([good], indent=2), "not an array"),
        ([good], "not an array"),
        ("7", "one JSON object"),
        ({"id": "1", "type": "T"}, '"stream_id" is missing'),
        ({**good, "stream_id": 7}, '"stream_id" must be a string'),
        ({**good, "id": None}, '"id" is required'),
        ({**good, "stream_version": 0}, '"stream_version" must be'),
        ({**good, "stream_version": 1.4}, '"stream_version" must be'),
        ({**good, "stream_version": 2}, "version"),
        ({**good, "payload": 1}, '"payload"'),
        ({**good, "time": "2024-01-02T03:04:05"}, "offset"),
        ({**json.loads(first), "type": "Other"}, "already"),
    ]:
        text = line if isinstance(line, str) else json.dumps(line)
        result = run_tool(db, "import", input=f"{first}\n\n{text}\n{rest}",
                          check=False)
        assert result.returncode != 0, line
        assert "line 3" in result.stderr and cause in result.stderr
        assert stored(db) == []


def import_file(db, path):
    """Import a file whose bytes run_tool could not pass as text."""
    return subprocess.run(
        ["sh", "-c", '"$0" -X -U postgres -h "$1" -f "$2" "$3" < "$4"',
         db.cluster.bindir / "psql", db.cluster.home, TOOLS / "import.sql",
         db.name, path], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_counted_whatever_ends_them(db, tmp_path, end):
    for bad, cause in [(b"{x", "json"), (b"\x02", "control character"),
                       (b'"caf\xe9"', "invalid byte sequence")]:
        (tmp_path / "file").write_bytes(
            end.encode().join([b" ", b"", bad, b" "]))
        result = import_file(db, tmp_path / "file")
        assert result.returncode != 0
        assert "line 3" in result.stderr and cause in result.stderr


def test_utf_16_is_named(db, export, tmp_path):
    for encoding in "utf-16", "utf-16-le", "utf-16-be":
        (tmp_path / "file").write_text(export, encoding)
        result = import_file(db, tmp_path / "file")
        assert result.returncode != 0 and "UTF-16" in result.stderr
    assert stored(db) == []


def test_input_that_cannot_be_read_is_not_an_empty_file(db, tmp_path):
    result = import_file(db, tmp_path)
    assert result.returncode != 0 and "Is a directory" in result.stderr
    assert "already stored" not in result.stderr


def peak_kilobytes(db, lines, end):
    """Import that many new events; the most that the server process held."""
    text = "".join(
        json.dumps({"stream_id": f"{lines}-{n % 1000}", "id": f"{lines}-{n}",
                    "type": "T", "data": "x" * 200}) + end
        for n in range(lines))
    probe = db.cluster.home / "peak.sql"
    probe.write_text(r"""
        \ir import.sql
        SELECT substring(pg_read_file('/proc/self/status'), 'VmHWM:\s*(\d+)');
    """)
    run_tool(db, "import")
    return int(db.run("psql", "-XAt", "-f", probe, input=text).stdout)


@pytest.mark.slow
@pytest.mark.parametrize("end", ["\n", "\r"])
def test_import_memory_is_flat(new_cluster, end):
    cluster = new_cluster({"shared_buffers": "2MB", "temp_buffers": "1MB",
                           "work_mem": "1MB", "jit": "off"})
    db = cluster.create_database("big")
    small = peak_kilobytes(db, 20_000, end)
    large = peak_kilobytes(db, 120_000, end)
    assert large - small < 3000
    assert run_tool(db, "export").stdout.count("\n") == 140_000
