"""Read the same seven columns, from a stream or from the feed.

Each peer is sent what its own library sends. The plain index scan reads an
ordinary table, and does nothing to keep a feed from skipping an event.
"""

from model import Comparison, Contestant, Script, Store, Workload
from runner import SEEDED_PER_STREAM, STREAMS
from stores import EMMETT, MESSAGE_DB, PAYLOAD, PEER_NAMES, STREAM, SYNCSUB

PAGE = 100
# Pages start all over the store, and the last one is still full.
AFTER = f":stream::bigint * {SEEDED_PER_STREAM - 1}"

OURS = ("SELECT stream_id, stream_version, global_position, type, data,"
        " metadata, id FROM")
MESSAGE_DBS = ("SELECT stream_name, position, global_position, type, data,"
               " metadata, id FROM")
# The colon of emt:default is escaped, or pgbench would see a variable.
EMMETTS = ("SELECT stream_id, stream_position, global_position, message_type,"
           " message_data AS data, message_metadata, message_id"
           " FROM emt_messages WHERE partition = E'emt\\072default'"
           " AND is_archived = FALSE")

INDEX_SCAN = "index-scan"
PLAIN_TABLE = """
    CREATE TABLE plain AS SELECT * FROM syncsub_events
    ORDER BY global_position;
    CREATE UNIQUE INDEX ON plain (global_position);
    CREATE UNIQUE INDEX ON plain (stream_id, stream_version);
    ANALYZE plain"""


def reader(name: str, store: Store, query: str, events: int,
           setup: str = "") -> Contestant:
    """The first and the last draw must each return all their events."""
    return Contestant(
        name, store, Script(query), setup,
        check="SELECT " + " AND ".join(
            f"(SELECT count(*) = {events} AND every(data::jsonb = '{PAYLOAD}')"
            f" FROM ({query.replace(':stream', str(draw))}) AS events)"
            for draw in (1, STREAMS)))


def read(name: str, events: int, target: float, queries: dict[Store, str],
         plain: str) -> Workload:
    return Workload(
        name,
        [*(reader(store.name, store, query, events)
           for store, query in queries.items()),
         reader(INDEX_SCAN, SYNCSUB, plain, events, PLAIN_TABLE)],
        [Comparison(PEER_NAMES, target), Comparison([INDEX_SCAN])],
        events=events, appends=False)


WORKLOADS = [
    read("read-stream-10", SEEDED_PER_STREAM, 2.0, {
        SYNCSUB: f"{OURS} syncsub_read({STREAM})",
        MESSAGE_DB: f"{MESSAGE_DBS} get_stream_messages({STREAM})",
        EMMETT: f"{EMMETTS} AND stream_id = {STREAM} ORDER BY stream_position",
    }, f"{OURS} plain WHERE stream_id = {STREAM} ORDER BY stream_version"),
    read("read-feed-100", PAGE, 1.5, {
        SYNCSUB: f"{OURS} syncsub_read_all({AFTER}, {PAGE})",
        MESSAGE_DB: f"{MESSAGE_DBS} get_category_messages('account',"
                    f" {AFTER} + 1, {PAGE})",
        EMMETT: f"{EMMETTS} AND global_position >= {AFTER} + 1"
                " AND transaction_id < pg_snapshot_xmin(pg_current_snapshot())"
                f" ORDER BY transaction_id, global_position LIMIT {PAGE}",
    }, f"{OURS} plain WHERE global_position > {AFTER}"
       f" ORDER BY global_position LIMIT {PAGE}"),
]
