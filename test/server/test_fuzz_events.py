"""Valid events come back exactly, and an invalid one fails its whole call."""

import json
import random
from datetime import datetime, timedelta, timezone

import psycopg
import pytest
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from support.fuzz import damage, name, value, with_each_seed
from support.helpers import append, column

WRITES = [
    "SELECT syncsub_execute(%(stream)s, %(events)s)",
    "SELECT syncsub_import(%(stream)s, %(events)s)",
    "CALL syncsub_execute_best_effort(%(stream)s, %(events)s)",
    "SELECT syncsub_decide(%(stream)s, 'obey', %(events)s)",
    "SELECT syncsub_dcb_execute(%(events)s)",
    "CALL syncsub_dcb_execute_best_effort(%(events)s)",
    """SELECT syncsub_dcb_decide('[{"tags": ["x"]}]', 'obey', %(events)s)""",
]
NO_NAMES = ["", 1, True, [], ["a"], {}]
TOO_LONG = "é" * 500 + "x"
FAULTS = [
    *[(key, bad, "22023") for key in ["type", "id", "source", "subject"]
      for bad in NO_NAMES],
    *[(key, TOO_LONG, "54000") for key in ["type", "id", "source"]],
    *[("tags", ["a", bad], "22023") for bad in [*NO_NAMES, None]],
    *[("tags", bad, "22023") for bad in ["a", 1, {}]],
    *[("metadata", bad, "22023") for bad in ["{}", 1, [], False]],
    *[("time", bad, "22023") for bad in [
        0, "", "now", "infinity", "2024-05-31", "2024-05-31T14:30:00",
        "2023-02-29T00:00:00Z", "2024-05-31T14:30:00+99:00", "9" * 10_000]],
    *[(key, 1, "22023") for key in ["Type", "stream_id", "recorded_at"]],
    ("type", None, "22023"),
    ("tags", [TOO_LONG], "54000"),
    ("tags", [str(n) for n in range(101)], "54000"),
]


@pytest.fixture(autouse=True)
def handler(conn):
    conn.execute("""
        SET TimeZone = 'UTC';
        CREATE TABLE seen OF syncsub_event;
        CREATE FUNCTION note(e syncsub_event) RETURNS void
            LANGUAGE sql AS 'INSERT INTO seen SELECT (e).*';
        CREATE FUNCTION obey(history syncsub_event[], command jsonb)
            RETURNS jsonb RETURN command;
        SELECT syncsub_subscribe('notes', 'note');
    """)


def random_event(rng):
    zone = timezone(timedelta(minutes=rng.randint(-900, 900)))
    optional = {
        "data": value(rng),
        "metadata": {name(rng): value(rng, 1)},
        "tags": [f"{n}{name(rng)[:200]}"
                 for n in range(rng.choice([0, 1, 1, 2, 3, 5, 100]))],
        "id": f"{rng.getrandbits(64)}{name(rng)[:200]}",
        "source": name(rng),
        "subject": name(rng),
        "time": (datetime(2, 1, 1, tzinfo=zone) + timedelta(
            microseconds=rng.randrange(3 * 10**17))).isoformat(),
    }
    return {"type": name(rng), **{
        key: None if rng.random() < 0.1 else given
        for key, given in optional.items() if rng.random() < 0.6}}


def random_events(rng):
    return [random_event(rng) for _ in range(rng.randint(1, 5))]


def assert_stored_as_given(event, row):
    given = {key: v for key, v in event.items() if v is not None}
    if "time" in given:
        given["time"] = datetime.fromisoformat(given["time"])
    assert row["id"]
    assert row == {
        **row, "data": None, "metadata": None, "tags": [], "subject": None,
        "source": "syncsub", "time": row["recorded_at"], **given,
        "has_data": "data" in event}


@with_each_seed
def test_valid_events_come_back(conn, seed):
    rng = random.Random(seed)
    written = []
    for write in WRITES * 8:
        stream, events = name(rng), random_events(rng)
        conn.execute(write, {"stream": stream, "events": Jsonb(events)})
        written += [(None if "dcb" in write else stream, e) for e in events]

    rows = conn.cursor(row_factory=dict_row).execute(
        "SELECT *, data IS NOT NULL AS has_data FROM syncsub_read_all()")
    for (stream, event), row in zip(written, rows, strict=True):
        assert row["stream_id"] == stream
        assert_stored_as_given(event, row)
    assert column(conn, "SELECT s::text FROM seen s ORDER BY s") == column(
        conn, """SELECT e::text FROM syncsub_events e
                 WHERE global_position NOT IN (
                     SELECT global_position FROM syncsub_missed
                     WHERE reason = 'imported') ORDER BY e""")


@with_each_seed
def test_an_invalid_event_fails_the_whole_call(conn, seed):
    rng = random.Random(seed)
    for key, bad, state in FAULTS:
        events = random_events(rng) + [random_event(rng)]
        index = rng.randrange(len(events))
        events[index][key] = bad
        with pytest.raises(psycopg.Error) as error:
            conn.execute(rng.choice(WRITES),
                         {"stream": "s", "events": Jsonb(events)})
        assert error.value.sqlstate == state, (key, bad)
        assert key in str(error.value)
        assert f"event {index + 1} of {len(events)}" in str(error.value)
    assert column(conn, "TABLE syncsub_events UNION ALL TABLE seen") == []


@with_each_seed
def test_damaged_events_are_stored_or_refused_whole(conn, seed):
    rng = random.Random(seed)
    version = refused = 0
    for _ in range(200):
        events = random_events(rng)
        if rng.random() < 0.3:
            events[0].update(specversion="1.0", id=str(rng.random()),
                             source="/s", data_base64="AA==", extension=1)
        events = damage(rng, events)
        result = append(conn, "s", events, version)
        if result in ("22023", "54000", "SY002"):
            refused += 1
        else:
            version += len(events) if isinstance(events, list) else 1
            assert result == version, json.dumps(events)
    assert version and refused
    assert column(conn, "SELECT count(*) FROM seen") == [version]
