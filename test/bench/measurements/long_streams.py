"""What a decision costs if its decider reads a projection, not a history."""

from collections.abc import Callable, Iterator
from math import ceil
from statistics import median

from measurements.rebuild import CHECK, PROJECTION, fill
from model import Figure, Script, Store
from runner import Runner, connect, pgbench, require
from stores import EMMETT, PAYLOAD, STREAM, SYNCSUB, TYPE

ROUNDS = 7
SHORT, MIDDLE, LONG = 10, 1000, 100_000
LONG_STREAMS = 5
# A round visits this many streams, and sends each a few commands in a row.
VISITS = 200
COMMANDS = 10
PER_WRITE = 100

DECIDER = f"""
SELECT syncsub_subscribe('balances', 'project', required => true,
                         replace => true);
CREATE FUNCTION deposit(stream_id text, command jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT total FROM balances WHERE stream = stream_id)
       + (command->'amount')::bigint > 1e9 THEN
        RAISE 'over the limit';
    END IF;
    RETURN jsonb_build_object('type', '{TYPE}', 'data', command);
END $$;
"""

# What Emmett's library sends. It pays nothing for parsing the rows, folding
# them or deciding, all of which its client would do, and keeps no projection.
EMMETT_COMMAND = (
    "SELECT stream_id, stream_position, global_position, message_data,"
    " message_metadata, message_schema_version, message_type, message_id"
    f" FROM emt_messages WHERE stream_id = {STREAM} AND partition = :partition"
    " AND is_archived = FALSE ORDER BY stream_position;\n"
    "SELECT * FROM emt_append_to_stream(:ids, :data, :metadata, :versions,"
    f" :types, :kinds, {STREAM}, 'account', :expected, :partition)")


def create(runner: Runner, database: str, store: Store,
           lengths: dict[range, int]) -> None:
    """Fill the streams of these numbers, each range to its length."""
    runner.unpin()
    runner.create_database(database, template="template0")
    store.install(database)
    for streams, length in lengths.items():
        count = min(length, PER_WRITE)
        pgbench(database, in_turn(store.append(count), streams), "0",
                f"--transactions={len(streams) * length // count}")
    with connect(database) as connection:
        if store is SYNCSUB:
            connection.execute(PROJECTION + DECIDER)
            fill(connection)
        connection.execute("VACUUM ANALYZE")
    runner.admin.execute("CHECKPOINT")


def drop(runner: Runner, database: str, store: Store, events: int) -> None:
    """Refuse the results unless it has come to hold so many events."""
    with connect(database) as connection:
        require(connection, f"SELECT count(*) = {events}"
                f" FROM ({store.events}) AS e WHERE data = '{PAYLOAD}'")
        if store is SYNCSUB:
            require(connection, CHECK)
    runner.admin.execute(f"DROP DATABASE {database} WITH (FORCE)")


def in_turn(script: Script, streams: range, each: int = 1) -> Script:
    return Script(
        f"\\set stream {streams.start} + :turn / {each} % {len(streams)}\n"
        f"\\set turn :turn + 1\n{script.text}",
        {**script.variables, "turn": "0"})


def decide(database: str, streams: range) -> float:
    """Commands a second."""
    script = Script(
        f"SELECT stream_version FROM syncsub_decide({STREAM}, 'deposit',"
        " :command)", {"command": PAYLOAD})
    return pgbench(database, in_turn(script, streams, COMMANDS), "0",
                   f"--transactions={VISITS * COMMANDS}")[1]


def read_and_append(database: str, streams: range, version: int) -> float:
    """One command for each stream, so that none grows by much."""
    script = Script(EMMETT_COMMAND,
                    {**EMMETT.append(1).variables, "expected": str(version)})
    return pgbench(database, in_turn(script, streams), "0",
                   f"--transactions={len(streams)}")[1]


def take_turns(runner: Runner, first: Callable[[int], float],
               second: Callable[[int], float]) -> tuple[float, float, float]:
    """The median rate of each, and that of the first's over the second's."""
    rates: dict[Callable[[int], float], list[float]] = {first: [], second: []}
    runner.pin(clients=1)
    for number in range(ROUNDS):
        for run in (second, first) if number % 2 else (first, second):
            rates[run].append(run(number))
    return (median(rates[first]), median(rates[second]),
            median(a / b for a, b in zip(rates[first], rates[second])))


def against_short(runner: Runner, scale: float) -> Iterator[Figure]:
    """Both are in one store, and each round has short streams of its own."""
    length = PER_WRITE * ceil(LONG * scale / PER_WRITE)
    shorts = range(ROUNDS * VISITS)
    longs = range(shorts.stop, shorts.stop + LONG_STREAMS)
    create(runner, "ours", SYNCSUB, {shorts: SHORT, longs: length})
    short, long, ratio = take_turns(
        runner,
        lambda number: decide("ours", shorts[number * VISITS:][:VISITS]),
        lambda number: decide("ours", longs))
    drop(runner, "ours", SYNCSUB, len(shorts) * SHORT + len(longs) * length
         + 2 * ROUNDS * VISITS * COMMANDS)
    yield Figure(f"decide from a projection at {SHORT} events",
                 1e6 / short, "µs")
    yield Figure(f"decide from a projection at {length:,} events",
                 1e6 / long, "µs")
    yield Figure("decide from a projection, long over short", ratio, "times",
                 1.1)


def against_emmett(runner: Runner, scale: float) -> Iterator[Figure]:
    streams = range(ceil(VISITS * scale))
    create(runner, "ours", SYNCSUB, {streams: MIDDLE})
    create(runner, "theirs", EMMETT, {streams: MIDDLE})
    ours, theirs, ratio = take_turns(
        runner, lambda number: decide("ours", streams),
        lambda number: read_and_append("theirs", streams, MIDDLE + number))
    drop(runner, "ours", SYNCSUB,
         len(streams) * MIDDLE + ROUNDS * VISITS * COMMANDS)
    drop(runner, "theirs", EMMETT, len(streams) * (MIDDLE + ROUNDS))
    work = f"decide at {MIDDLE:,} events"
    yield Figure(f"{work}, from a projection", ours, "a second")
    yield Figure(f"{work}, by Emmett's read and append", theirs, "a second")
    yield Figure(f"{work}, over Emmett's rate", ratio, "times", 10,
                 at_least=True)
