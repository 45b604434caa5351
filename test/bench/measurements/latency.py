"""How soon an asynchronous handler sees a committed event."""

import time
from collections.abc import Iterator
from math import ceil
from statistics import median

from model import Figure
from runner import Connection, Runner, require
from stores import EVENT, SYNCSUB

SETUP = """
SET synchronous_commit = off;
CREATE TABLE seen (version bigint, at timestamptz);
CREATE FUNCTION see(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.seen VALUES (e.stream_version, clock_timestamp());
END $$;
SELECT syncsub_subscribe('seen', 'see', mode => 'async');
"""
HANG = """
CREATE FUNCTION hang(e syncsub_event) RETURNS void LANGUAGE sql
    AS 'SELECT pg_sleep(3600)';
SELECT syncsub_subscribe('hung', 'hang', mode => 'async');
"""
# The name, the number of writes, the seconds between them, and more set-up.
PACES = (("steady", 1000, 0.005, ""), ("sparse", 20, 1.0, ""),
         ("beside a hung handler", 1000, 0.005, HANG))


def delays(connection: Connection, writes: int, gap: float) -> list[float]:
    """Milliseconds from sending each COMMIT until the handler ran."""
    committed = {}
    for _ in range(writes):
        with connection.transaction():
            [(version,)] = connection.execute(
                "SELECT syncsub_execute('timed', %s::jsonb)", [EVENT])
            committed[version] = time.time()
        time.sleep(gap)
    require(connection, "SELECT syncsub_wait('seen', timeout => '1min')")
    require(connection, f"SELECT count(*) = {writes} FROM seen")
    seen = {version: at for version, at in connection.execute(
        "SELECT version, date_part('epoch', at) FROM seen")}
    return [1000 * (seen[version] - at) for version, at in committed.items()]


def commit_to_handler(runner: Runner, scale: float) -> Iterator[Figure]:
    runner.unpin()
    for pace, writes, gap, more in PACES:
        with runner.copy_of(SYNCSUB) as connection:
            connection.execute(SETUP + more)
            found = delays(connection, ceil(writes * scale), gap)
        yield Figure(f"async delay, {pace}: median", median(found), "ms", 5)
        yield Figure(f"async delay, {pace}: worst", max(found), "ms")
