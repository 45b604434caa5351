"""What each feature adds to a write of one event, against syncsub itself."""

from model import Comparison, Contestant, Script, Workload
from stores import DRAW_ID, MESSAGE_DB, STREAM, SYNCSUB, TYPE

APPEND = SYNCSUB.append(1)
# The events of the timed run, as opposed to those it began with.
ADDED = """
    SELECT global_position FROM syncsub_events
    WHERE global_position > (TABLE seeded)"""
SETUP = """
    CREATE TABLE seeded AS SELECT max(global_position) FROM syncsub_events;
    CREATE TABLE handled (global_position bigint);
    CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
      INSERT INTO handled VALUES (e.global_position);
    END $$;"""


def same_rows(left: str, right: str) -> str:
    return (f"NOT EXISTS ((({left}) EXCEPT ALL ({right}))"
            f" UNION ALL (({right}) EXCEPT ALL ({left})))")


def subscribed(name: str, subscribe: str, handled: bool = False,
               missed: bool = False) -> Contestant:
    """The handler must get all events or none, and so must the misses."""
    return Contestant(
        name, SYNCSUB, APPEND, setup=SETUP + subscribe,
        check="SELECT " + " AND ".join(
            same_rows(f"SELECT global_position FROM {table}",
                      f"{ADDED} AND {filled}")
            for table, filled in (("handled", handled),
                                  ("syncsub_missed", missed))))


def one_subscription(on_error: str) -> str:
    return (f"SELECT syncsub_subscribe('notes', 'note', '{{{TYPE}}}',"
            f" on_error => '{on_error}');")


def versus(name: str, ours: Contestant, baseline: Contestant,
           target: float | None = None) -> Workload:
    return Workload(name, [ours, baseline],
                    [Comparison([baseline.name], target)])


def random_text(name: str, key: str) -> Contestant:
    """pgbench cannot vary a JSON parameter, so the server adds the key."""
    script = Script(
        f"{DRAW_ID}SELECT syncsub_execute({STREAM}, :events::jsonb"
        f" || jsonb_build_object('{key}', :head::text || :tail::text))",
        APPEND.variables)
    return Contestant(
        name, SYNCSUB, script, setup=SETUP,
        check="SELECT " + same_rows(
            ADDED, "SELECT global_position FROM syncsub_events"
            f" WHERE {key} ~ '^[0-9]{{32}}$'"))


NO_SUBSCRIPTION = subscribed("baseline", "")
OTHER_TYPES = subscribed("syncsub", """
    SELECT syncsub_subscribe('notes-' || n, 'note', ARRAY['Other' || n])
    FROM generate_series(1, 1000) AS n""")
IDLE_ASYNC = subscribed("syncsub", """
    SELECT syncsub_subscribe('notes-' || n, 'note', ARRAY['Other' || n],
                             mode => 'async')
    FROM generate_series(1, 20) AS n""")
PAUSED = subscribed(
    "syncsub", one_subscription("rollback") + "SELECT syncsub_pause('notes')",
    missed=True)


def running(name: str, on_error: str) -> Contestant:
    return subscribed(name, one_subscription(on_error), handled=True)


WORKLOADS = [
    # A write that takes 10% longer runs at 0.91 of the rate.
    versus("other-types-1000", OTHER_TYPES, NO_SUBSCRIPTION, target=0.91),
    versus("idle-async-20", IDLE_ASYNC, NO_SUBSCRIPTION, target=0.95),
    versus("paused", PAUSED, NO_SUBSCRIPTION),
    versus("handler", running("syncsub", "rollback"), NO_SUBSCRIPTION),
    versus("handler-skip", running("syncsub", "skip"),
           running("baseline", "rollback")),
    # The baseline builds the same JSON, under a key that is not indexed.
    Workload("given-ids",
             [random_text("syncsub", "id"), random_text("baseline", "subject"),
              Contestant(MESSAGE_DB.name, MESSAGE_DB, MESSAGE_DB.append(1))],
             [Comparison(["baseline"]), Comparison([MESSAGE_DB.name])]),
]
