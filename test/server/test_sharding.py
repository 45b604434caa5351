"""examples/sharding: two shards behind plproxy, and a streaming replica."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg.types.json import Jsonb

from support.cluster import wait_until
from support.helpers import column, outcome, race, tally

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "sharding"
# Their SHA-256 digests start with an even and an odd byte.
ON_0, ON_1 = "account-2", "account-1"


def load(server, name, *options):
    server.run("psql", "-X", "--set=ON_ERROR_STOP=1", *options,
               input=(EXAMPLE / name).read_text())


def change(amount, **more):
    return Jsonb({"type": "Deposited" if amount > 0 else "Withdrawn",
                  "data": {"amount": amount}, **more})


def append(proxy, stream, events, expected=None):
    return proxy.execute("SELECT append(%s, %s, %s)",
                         [stream, events, expected]).fetchone()[0]


def balances(conn, source="all_balances()"):
    return dict(conn.execute(f"SELECT * FROM {source}").fetchall())


def stored(shard, name):
    with shard.connect() as conn:
        return column(conn, f"SELECT {name} FROM syncsub_events ORDER BY 1")


@pytest.fixture
def shards(new_cluster):
    servers = [new_cluster(), new_cluster()]
    for server in servers:
        load(server, "shard.sql")
    return servers


@pytest.fixture
def proxy(db, conn, shards):
    conn.execute("DROP EXTENSION syncsub")
    load(db, "proxy.sql", *(
        f"--set=shard{number}="
        + make_conninfo(host=str(shard.home), dbname="postgres")
        for number, shard in enumerate(shards)))
    return conn


def test_a_stream_lives_on_one_shard_and_reads_span_all(proxy, shards):
    amounts = {f"account-{n}": n for n in range(1, 20)} | {"o'brien \\ é": 7}
    for version in 1, 2:
        for stream, amount in amounts.items():
            assert append(proxy, stream, change(amount)) == version

    first, second = (set(stored(shard, "stream_id")) for shard in shards)
    assert ON_0 in first and ON_1 in second
    assert first ^ second == set(amounts)
    assert balances(proxy) == {s: 2 * a for s, a in amounts.items()}
    for stream, amount in amounts.items():
        assert proxy.execute(
            "SELECT stream_version, data FROM read_stream(%s, 1)", [stream]
        ).fetchall() == [(2, {"amount": amount})]


def test_errors_keep_their_sqlstate_and_store_nothing(proxy, shards):
    assert append(proxy, ON_0, change(10), 0) == 1
    with pytest.raises(psycopg.Error) as conflict:
        append(proxy, ON_0, change(10), 0)
    assert conflict.value.sqlstate == "SY001"
    assert "REMOTE ERROR" in conflict.value.diag.message_primary
    assert conflict.value.diag.message_detail.startswith("Remote detail: ")
    assert outcome(append, proxy, ON_0, change(-11), 1) == "23514"

    assert stored(shards[0], "stream_version") == [1]
    assert append(proxy, ON_0, change(-10), 1) == 2
    assert balances(proxy) == {ON_0: 0}


def test_one_of_the_racers_for_a_version_wins(db, proxy):
    rounds = race(db, "read committed", 4, 10, lambda conn, _, version:
                  outcome(append, conn, ON_1, change(1), version))
    assert [tally(r) for r in rounds] == [{"won": 1, "SY001": 3}] * 10
    assert balances(proxy) == {ON_1: 10}


def test_positions_and_ids_are_unique_only_within_a_shard(proxy, shards):
    for stream in ON_0, ON_1:
        assert append(proxy, stream, change(1, id="same")) == 1
    assert outcome(append, proxy, ON_0, change(2, id="same")) == "SY002"
    assert [stored(s, "global_position") for s in shards] == [[1], [1]]


def test_rollback_at_the_proxy_undoes_nothing_and_a_retry_is_safe(proxy):
    def transfer():
        with proxy.transaction():
            return [append(proxy, ON_0, change(5, id="credit"), 0),
                    append(proxy, ON_1, change(-5, id="debit"))]

    assert outcome(transfer) == "23514"
    assert balances(proxy) == {ON_0: 5}

    append(proxy, ON_1, change(5))
    assert transfer() == [1, 2]
    assert balances(proxy) == {ON_0: 5, ON_1: 0}


def test_a_stopped_shard_fails_only_the_calls_that_need_it(proxy, shards):
    shards[1].stop()
    with pytest.raises(psycopg.Error):
        append(proxy, ON_1, change(1))
    with pytest.raises(psycopg.Error):
        balances(proxy)
    assert append(proxy, ON_0, change(1)) == 1

    shards[1].start()
    assert append(proxy, ON_1, change(2)) == 1
    assert balances(proxy) == {ON_0: 1, ON_1: 2}


def test_reading_your_own_write_on_a_replica(new_cluster):
    primary = new_cluster()
    load(primary, "shard.sql")
    load(primary, "replica.sql")
    replica = new_cluster(standby_of=primary)

    def arrived(timeout):
        return reader.execute("SELECT wait_for_version('a', %s, %s)",
                              [version, timeout]).fetchone()[0]

    with (primary.connect() as writer, replica.connect() as reader,
          replica.connect() as control, ThreadPoolExecutor(1) as pool):
        control.execute("SELECT pg_wal_replay_pause()")
        wait_until(lambda: column(
            control, "SELECT pg_get_wal_replay_pause_state()") == ["paused"])
        version, = writer.execute(
            "SELECT syncsub_execute('a', %s)", [change(3)]).fetchone()
        assert arrived("20ms") is False
        assert balances(reader, "balances") == {}

        waiting = pool.submit(arrived, "30s")
        wait_until(lambda: column(control, """
            SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"""))
        control.execute("SELECT pg_wal_replay_resume()")
        assert waiting.result() is True
        assert balances(reader, "balances") == {"a": 3}
