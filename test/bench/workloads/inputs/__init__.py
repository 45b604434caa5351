"""Inputs, clients and sizes other than the usual ones, and the rarer calls.

Each workload appends one event a call. Tags, filters and idle subscriptions
are set against syncsub without them, and matching subscriptions against as
many row triggers on Message DB's table. The other modules of this package
are measurements, and each states its own method.
"""

import json

from measurements import MEASUREMENTS
from model import Comparison, Contestant, Script, Store, Workload
from runner import SEEDED_PER_STREAM, STREAMS
from stores import (AMOUNT, DATA, MESSAGE_DB, PEER_NAMES, PEERS, STREAM,
                    SYNCSUB, TYPE)
from workloads.inputs import clients, functions, payloads, sizes
from workloads.subscriptions import (NO_SUBSCRIPTION, running, subscribed,
                                     versus)

SEEDED = STREAMS * SEEDED_PER_STREAM
TAGS = ["customer:8841027", "country:PT", "channel:instant"]

TAGGED = Contestant(
    SYNCSUB.name, SYNCSUB,
    Script(SYNCSUB.append(1).text,
           {"events": json.dumps({"type": TYPE, "data": DATA, "tags": TAGS})}),
    check=f"SELECT count(*) = {SEEDED} FROM syncsub_events"
          f" WHERE tags <> ARRAY{TAGS}")

# One filter of the ten matches.
FILTERED = subscribed(SYNCSUB.name, f"""
    SELECT syncsub_subscribe('notes-' || n, 'note', filter => format(
        $$stream_id LIKE 'account-%%' AND data @@ '$.amount == %s'$$, n))
    FROM generate_series({AMOUNT}, {AMOUNT + 9}) AS n""", handled=True)

OTHER_TYPES = subscribed(SYNCSUB.name, """
    SELECT syncsub_subscribe('notes-' || n, 'note', ARRAY['Other' || n])
    FROM generate_series(1, 10000) AS n""")


def on_one_stream(store: Store) -> Contestant:
    append = store.append(1)
    return Contestant(
        store.name, store,
        Script(append.text.replace(STREAM, "'account-1'"), append.variables),
        check=f"SELECT count(*) = {SEEDED - SEEDED_PER_STREAM}"
              f" FROM ({store.events}) AS events WHERE stream <> 'account-1'")


def matching(count: int) -> Workload:
    """Every handler, or trigger, inserts the event's position in a table."""
    def contestant(store: Store, setup: str) -> Contestant:
        return Contestant(
            store.name, store, store.append(1),
            setup=f"CREATE TABLE handled (global_position bigint); {setup}",
            check=f"SELECT (SELECT count(*) FROM handled) = {count} *"
                  f" (count(*) - {SEEDED}) FROM ({store.events}) AS events")

    return versus(
        f"matching-{count}",
        contestant(SYNCSUB, f"""
            CREATE FUNCTION note(e syncsub_event) RETURNS void
            LANGUAGE plpgsql AS $$
            BEGIN INSERT INTO handled VALUES (e.global_position); END $$;
            SELECT syncsub_subscribe('notes-' || n, 'note', '{{{TYPE}}}')
            FROM generate_series(1, {count}) AS n"""),
        contestant(MESSAGE_DB, """
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
              INSERT INTO handled VALUES (NEW.global_position);
              RETURN NULL;
            END $$;""" + "".join(
            f"CREATE TRIGGER notes_{n} AFTER INSERT ON messages FOR EACH ROW"
            f" WHEN (NEW.type = '{TYPE}') EXECUTE FUNCTION note();"
            for n in range(count))))


WORKLOADS = [
    versus("tags-3", TAGGED, NO_SUBSCRIPTION),
    Workload("hot-stream",
             [on_one_stream(store) for store in (SYNCSUB, *PEERS)],
             [Comparison(PEER_NAMES)]),
    matching(10),
    matching(100),
    versus("filters-10", FILTERED, running("baseline", "rollback")),
    versus("other-types-10000", OTHER_TYPES, NO_SUBSCRIPTION),
]

MEASUREMENTS.update({
    "payloads": payloads.against_peers,
    "clients": clients.against_peers,
    "store-size": sizes.large_over_small,
    "functions": functions.each_function,
})
