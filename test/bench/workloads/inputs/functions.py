"""One figure for each function that no workload times.

The steps run once, in order, in one database, each on what the earlier ones
left. pgbench calls a step 1,000 times, with :stream counting from 1, and the
figure is the mean, round trip included. So there are 1,000 subscriptions,
each in a model of its own, while the switches are timed. A catch-up is one
call, divided by the events that it delivers. A query checks every step.
"""

import json
from collections.abc import Iterator
from math import ceil

from model import Figure, Script
from runner import DATABASE, Runner, pgbench, require
from stores import DATA, EVENT, SYNCSUB, TYPE

CALLS = 1000
BATCH = 10

SETUP = f"""
SELECT syncsub_truncate();
CREATE TABLE handled (global_position bigint);
CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN INSERT INTO handled VALUES (e.global_position); END $$;
SELECT syncsub_subscribe('notes', 'note', '{{{TYPE}}}');
SELECT syncsub_pause('notes');
"""
VARIABLES = {"event": EVENT, "batch": json.dumps(
    [{"type": TYPE, "data": DATA}] * BATCH)}
NAME = "'n-' || :stream"
CATCH_UP = "CALL syncsub_catch_up('notes')"
TAGGED = ("(SELECT jsonb_agg(jsonb_build_object('type', 'Tagged', 'tags',"
          f" ARRAY[{NAME}])) FROM generate_series(1, {BATCH}))")
QUERY = f"jsonb_build_array(jsonb_build_object('tags', ARRAY[{NAME}]))"


def subscriptions(state: str) -> str:
    return f"syncsub_subscriptions WHERE id <> 'notes' AND state = '{state}'"


def for_every_call(rows: str) -> str:
    return ("generate_series(1, :calls) AS n, "
            + rows.replace(":stream", "n"))


# A name, the call, and rows of which there must then be so many for each call.
STEPS = [
    (f"import of {BATCH} events", f"SELECT syncsub_import({NAME}, :batch)",
     "syncsub_missed", BATCH),
    ("catch_up, each event", CATCH_UP, "handled", BATCH),
    ("stream_version", f"SELECT syncsub_stream_version({NAME})",
     for_every_call(f"generate_series(1, syncsub_stream_version({NAME}))"),
     BATCH),
    ("head", "SELECT syncsub_head()",
     "syncsub_events WHERE global_position <= (SELECT syncsub_head())", BATCH),
    ("execute_best_effort with a handler",
     f"CALL syncsub_execute_best_effort({NAME}, :event)",
     "handled", BATCH + 1),
    ("redact", "SELECT syncsub_redact(global_position, '{\"data\": null}')"
     f" FROM syncsub_read({NAME}, 0, 1)",
     "syncsub_events WHERE data IS NULL", 1),
    (f"delete_stream of {BATCH + 1} events",
     f"SELECT syncsub_delete_stream({NAME})", "syncsub_events", 0),
    (f"dcb_execute of {BATCH} events", f"SELECT syncsub_dcb_execute({TAGGED})",
     "syncsub_events", BATCH),
    (f"dcb_read of {BATCH} events", f"SELECT * FROM syncsub_dcb_read({QUERY})",
     for_every_call(f"syncsub_dcb_read({QUERY})"), BATCH),
    ("create_model", f"SELECT syncsub_create_model({NAME})",
     "syncsub_models WHERE model <> 'default'", 1),
    ("subscribe", f"SELECT syncsub_subscribe({NAME}, 'note', model => {NAME})",
     subscriptions("running"), 1),
    *((switch, f"SELECT syncsub_{switch}({NAME})", subscriptions(state), left)
      for switch, state, left in [
          ("pause", "paused", 1), ("resume", "running", 1),
          ("stop", "stopped", 1), ("start", "running", 1),
          ("cancel", "running", 0)]),
    ("shutdown of an empty model", f"SELECT syncsub_shutdown({NAME})",
     "syncsub_models WHERE state = 'shutdown'", 1),
]


def each_function(runner: Runner, scale: float) -> Iterator[Figure]:
    calls = ceil(CALLS * scale)
    runner.pin(clients=1)
    with runner.copy_of(SYNCSUB) as connection:
        connection.execute(SETUP)
        for name, call, rows, each in STEPS:
            times, units = ((1, calls * BATCH) if call == CATCH_UP
                            else (calls, 1))
            _, rate = pgbench(DATABASE, Script(call, VARIABLES), ":stream + 1",
                              f"--transactions={times}")
            require(connection, f"SELECT count(*) = {calls * each} FROM "
                    + rows.replace(":calls", str(calls)))
            yield Figure(name, 1e6 / rate / units, "µs")
