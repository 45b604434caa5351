"""Whatever was stored, its export is a valid CloudEvent."""

import json
import random
import subprocess
from pathlib import Path

import pytest

from support import npm
from support.helpers import append, column

SOURCES = [
    "syncsub", "my shop", "é/日本/😀", "100%", "%zz", "%41", "a#b#c", "a[1]",
    "1:x", ":", "a_b:c", "//", "//a@b@c", "http://host:port/", "http://[::1]/",
    "http://[nope]/", "http://[", "urn:a:b", "?", "#", "a\\b", "a\nb", '"<>"',
    "{x}|^`", "https://user@example.com:80/a?b=c#d"]
NAMES = [
    "traceparent", "a1", "7", "Upper", "snake_case", "", "é", "x" * 30, "id",
    "source", "type", "specversion", "time", "subject", "data", "data_base64",
    "datacontenttype", "dataschema", "schemaurl", "streamid", "position"]
VALUES = [
    None, True, 0, -2 ** 31, 2 ** 31, 1.5, 1e30, "", "text", "a\tb", "AQID",
    "AQ=", "text/plain", "https://example.com/s", [], [1], {}, {"a": None}]
TIMES = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z",
         "0001-01-01T14:00:00+14:00", "9999-12-31T11:59:59-12:00",
         "1883-01-01T00:00:00+05:45", "2024-02-29T12:00:00.5-08:00"]


def awkward_events(count):
    pick = random.Random(8)
    for _ in range(count):
        source = pick.choice([
            pick.choice(SOURCES), pick.choice(SOURCES) + pick.choice(SOURCES),
            "".join(pick.choices("a1:/?#[]@%. ", k=pick.randint(1, 8)))])
        optional = {
            "source": source, "subject": pick.choice(SOURCES),
            "data": pick.choice(VALUES), "time": pick.choice(TIMES),
            "metadata": {name: pick.choice(VALUES + SOURCES[:pick.randrange(
                len(SOURCES))]) for name in pick.sample(NAMES, 5)}}
        yield {"type": pick.choice(SOURCES), **{
            key: value for key, value in optional.items()
            if pick.random() < 0.7}}


def exported(conn, stream):
    return [event for event, in conn.execute(
        "SELECT syncsub_to_cloudevent(e) FROM syncsub_read(%s) e", [stream])]


@pytest.fixture
def exports(conn):
    conn.execute("SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'German'")
    assert append(conn, "awkward", list(awkward_events(2000))) == 2000
    return exported(conn, "awkward")


def test_an_export_comes_back_unchanged(conn, exports):
    conn.execute("SELECT syncsub_truncate()")
    assert append(conn, "awkward", exports) == len(exports)
    again = exported(conn, "awkward")
    assert [int(event["position"]) for event in again] == column(
        conn, "SELECT global_position FROM syncsub_events ORDER BY 1")
    for before, after in zip(exports, again, strict=True):
        assert after == {
            "time": after["time"], **before, "position": after["position"]}


def test_every_export_has_its_time(conn, exports):
    assert column(conn, """
        SELECT bool_and((syncsub_to_cloudevent(e)->>'time')::timestamptz
                        IS NOT DISTINCT FROM time)
        FROM syncsub_events e""") == [True]


@pytest.mark.parametrize("host, valid", [
    ("::", True), ("fe80::1:2:3:4", True), ("2001:db8:1:2:3::1", True),
    ("::ffff:1.2.3.4", True), ("1:2:3:4:5:6:7:8", True), (":::", False),
    ("1:2:3:4::5:6:7:8", False), ("::1.2.3.256", False)])
def test_a_source_with_a_valid_ipv6_host_is_kept(conn, host, valid):
    source = f"http://[{host}]/a"
    conn.execute("SELECT syncsub_execute('s', %s)",
                 [json.dumps({"type": "T", "source": source})])
    assert column(conn, "SELECT syncsub_to_cloudevent(e)->>'source' = source"
                        " FROM syncsub_events e") == [valid]


@pytest.mark.slow
def test_the_official_sdk_accepts_every_export(exports, tmp_path):
    def objections(events):
        verdicts = json.loads(subprocess.check_output(
            ["node", "judge.mjs"], cwd=tmp_path, input=json.dumps(events),
            text=True, timeout=60))
        return [(verdict, event) for verdict, event
                in zip(verdicts, events, strict=True) if verdict]

    npm.install(Path(__file__).parent / "support/cloudevents_sdk", tmp_path)
    spoiled = [{**exports[0], **fault} for fault in [
        {"source": "my shop"}, {"Upper": 1}, {"time": "noon"}, {"id": ""}]]
    assert len(objections(spoiled)) == len(spoiled)
    assert objections(exports) == []
