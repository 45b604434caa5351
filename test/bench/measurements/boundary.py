"""Whether a conditional append slows down as the store grows."""

from collections.abc import Iterator
from statistics import median

from model import Figure, Script
from runner import Runner, connect, pgbench, require
from stores import PAYLOAD, SYNCSUB, TYPE, tag_query, tagged_events

SMALL, LARGE = 50_000, 5_000_000
PER_TAG = 10
BATCH = SMALL // PER_TAG
ROUNDS = 5
# In all rounds together no tag is used twice, even in the small store.
APPENDS = BATCH // ROUNDS
# A prime, so that its multiples visit every tag, in a scattered order.
STRIDE = 1_000_003

# Position p has tag number (p - 1) % tags.
SEED = f"""
SELECT syncsub_dcb_execute(jsonb_agg(jsonb_build_object(
    'type', '{TYPE}', 'data', %(data)s::jsonb,
    'tags', ARRAY['account-' || n %% %(tags)s]) ORDER BY n))
FROM generate_series(%(first)s::bigint, %(first)s::bigint + {BATCH - 1}) AS n
"""


def seed(runner: Runner, database: str, size: int) -> None:
    runner.create_database(database, template="template0")
    SYNCSUB.install(database)
    with connect(database) as connection:
        connection.execute("SET synchronous_commit = off")
        for first in range(0, size, BATCH):
            connection.execute(SEED, {
                "data": PAYLOAD, "tags": size // PER_TAG, "first": first})
        require(connection,
                f"SELECT max(global_position) = {size} FROM syncsub_events")
        connection.execute("VACUUM ANALYZE")


def microseconds(database: str, size: int, done: int) -> float:
    """Append to tags, each on condition that its last event is the last."""
    tags = size // PER_TAG
    tag = "'account-' || :tag"
    script = Script(
        f"\\set tag (:stream + {done}) * {STRIDE} % {tags}\n"
        f"\\set after {size - tags + 1} + :tag\n"
        f"SELECT syncsub_dcb_execute({tagged_events(tag, 1)},"
        f" {tag_query(tag)}, :after)", {"data": PAYLOAD})
    _, rate = pgbench(database, script, ":stream + 1",
                      f"--transactions={APPENDS}")
    return 1e6 / rate


def conditional_append(runner: Runner, scale: float) -> Iterator[Figure]:
    sizes = {"small": SMALL,
             "large": SMALL * max(1, round(LARGE * scale / SMALL))}
    runner.unpin()
    for database, size in sizes.items():
        seed(runner, database, size)
    runner.admin.execute("CHECKPOINT")
    runner.pin(clients=1)
    times: dict[str, list[float]] = {database: [] for database in sizes}
    for number in range(ROUNDS):
        for database in sorted(sizes, reverse=number % 2 == 1):
            times[database].append(
                microseconds(database, sizes[database], number * APPENDS))
    for database, size in sizes.items():
        with connect(database) as connection:
            require(connection,
                    f"SELECT count(DISTINCT tags) = {ROUNDS * APPENDS}"
                    f" FROM syncsub_events WHERE global_position > {size}")
        runner.admin.execute(f"DROP DATABASE {database} WITH (FORCE)")
        yield Figure(f"conditional append at {size:,} events",
                     median(times[database]), "µs")
    yield Figure("conditional append, large over small", median(
        large / small for small, large in zip(times["small"], times["large"])),
        "times", 1.25)
