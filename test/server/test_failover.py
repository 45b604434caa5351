"""Positions and commits across crashes, promotions and recoveries."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import trails
from support.cluster import wait_until
from support.helpers import column, outcome
from support.servers import (
    ARCHIVING, JUMP, Backup, promote, reconfigure, stopped_standby)

slow = pytest.mark.slow

# A sequence's WAL record covers up to 1,024 positions ahead.
SLACK = 1100


def write_and_lose(database):
    """Go well past what a replica knows; return a consumer's checkpoint."""
    with database.connect() as conn:
        last = trails.write_many(conn, 30, 50)
        assert trails.feed(conn, last - 1) == [last]
    database.cluster.crash()
    return last


def lagging_standby(new_cluster, database):
    """Return a running standby whose primary is gone, and the checkpoint."""
    with database.connect() as conn:
        trails.write(conn, "a", 2)
        trails.assert_delivered(conn, "async")
    standby = stopped_standby(new_cluster, database)
    checkpoint = write_and_lose(database)
    standby.cluster.start()
    return standby, checkpoint


def assert_goes_on_at(conn, start, checkpoint):
    assert checkpoint < start
    assert trails.write(conn, "a", 3) == start + 3
    assert trails.feed(conn, checkpoint) == [start + 1, start + 2, start + 3]
    trails.assert_delivered(conn, "async")
    assert trails.status(conn, "async").lag == 0


def stop_wal_writer(conn):
    """From here to the next crash, WAL is written only when it is flushed."""
    query = "SELECT pid FROM pg_stat_activity WHERE wait_event='WalWriterMain'"
    wait_until(lambda: column(conn, query))
    os.kill(column(conn, query)[0], signal.SIGSTOP)


@slow
@pytest.mark.parametrize("read", [
    "SELECT max(global_position) FROM syncsub_read_all()",
    "SELECT syncsub_head()"], ids=["feed", "head"])
def test_crash_takes_back_nothing_that_was_given_out(new_cluster, read):
    database = trails.create(new_cluster({"wal_writer_delay": "10s"}), "sync")
    with database.connect() as writer, database.connect() as consumer:
        stop_wal_writer(consumer)
        try:
            writer.execute("SET synchronous_commit = off")
            for _ in range(2):
                last = trails.write_many(writer, 5, 1)
                assert column(consumer, read) == [last]
            trails.write(writer, "never read")
        finally:
            database.cluster.crash()

    database.cluster.start()
    with database.connect() as conn:
        assert trails.positions(conn) == list(range(1, 11))
        assert trails.write(conn, "a") > 10
        trails.assert_delivered(conn, "sync")


@slow
@pytest.mark.parametrize("strategy", ["wal_log", "file_copy"])
def test_template_copy_reuses_no_position_after_a_crash(new_cluster, strategy):
    cluster = new_cluster()
    with trails.create(cluster, "sync").connect() as conn:
        trails.write(conn, "a")
    cluster.run("createdb", "--template=store", "--strategy", strategy, "copy")
    with cluster.connect("copy") as conn:
        checkpoint = trails.write_many(conn, 10, 2)
    cluster.crash()

    cluster.start()
    with cluster.connect("copy") as conn:
        assert trails.feed(conn) == list(range(1, checkpoint + 1))
        position = trails.write(conn, "s0")
        assert trails.feed(conn, checkpoint) == [position]
        assert position < JUMP
        trails.assert_delivered(conn, "sync")


FIRST_USES = {
    "feed": "SELECT count(*) = 0 FROM syncsub_read_all({checkpoint})",
    "head": "SELECT syncsub_head() = {jump}",
    "boundary": "SELECT count(*) = 0"
                " FROM syncsub_dcb_read('[]', {checkpoint})",
}


@slow
@pytest.mark.parametrize("use", FIRST_USES)
def test_read_only_session_from_before_the_promotion_jumps(new_cluster, use):
    standby, checkpoint = lagging_standby(
        new_cluster, trails.create(new_cluster(), "async"))
    with standby.connect() as conn:
        assert outcome(trails.feed, conn) == "55000"
        assert trails.status(conn, "async").lag is None
        promote(standby.cluster)
        with conn.transaction():
            conn.execute("SET TRANSACTION READ ONLY")
            assert column(conn, FIRST_USES[use].format(
                checkpoint=checkpoint, jump=JUMP)) == [True]
        assert_goes_on_at(conn, JUMP, checkpoint)


@slow
@pytest.mark.parametrize("preload", ["", "syncsub"])
def test_each_promotion_jumps(new_cluster, preload):
    database = trails.create(
        new_cluster({"shared_preload_libraries": preload}), "async")
    for start in JUMP, 2 * JUMP:
        database, checkpoint = lagging_standby(new_cluster, database)
        promote(database.cluster)
        with database.connect() as conn:
            assert_goes_on_at(conn, start, checkpoint)


@slow
def test_jump_covers_a_timeline_that_the_standby_saw_no_use_of(new_cluster):
    second, _ = lagging_standby(
        new_cluster, trails.create(new_cluster(), "async"))
    promote(second.cluster)
    third = stopped_standby(new_cluster, second)
    checkpoint = write_and_lose(second)
    assert checkpoint > JUMP
    third.cluster.start()
    promote(third.cluster)
    with third.connect() as conn:
        assert_goes_on_at(conn, 2 * JUMP, checkpoint)


@slow
def test_jump_outlasts_a_crash_right_after_the_promotion(new_cluster):
    standby, checkpoint = lagging_standby(
        new_cluster, trails.create(new_cluster(), "async"))
    promote(standby.cluster)
    standby.cluster.crash()
    standby.cluster.start()
    with standby.connect() as conn:
        assert_goes_on_at(conn, JUMP, checkpoint)


@slow
def test_two_recoveries_from_one_backup_share_no_position(new_cluster):
    database = trails.create(new_cluster(ARCHIVING), "async")
    backup = Backup(new_cluster, database)
    with database.connect() as conn:
        trails.write(conn, "a", 2)
    backup.mark("good")
    for start in JUMP, 2 * JUMP:
        checkpoint = write_and_lose(database)
        database = backup.recover("good")
        with database.connect() as conn:
            assert trails.positions(conn) == [1, 2]
            assert_goes_on_at(conn, start, checkpoint)


@slow
def test_jump_is_neither_lag_nor_progress(new_cluster):
    standby, _ = lagging_standby(
        new_cluster, trails.create(new_cluster(), "async"))
    promote(standby.cluster)
    with standby.connect() as conn:
        conn.execute("SELECT syncsub_pause('async')")
        assert trails.status(conn, "async").lag < SLACK
        assert trails.head(conn) == JUMP
        assert trails.status(conn, "async").lag == 0
        last = trails.write_many(conn, 40, 50)
        assert trails.status(conn, "async").lag == 2000

        rebuild = "CALL syncsub_rebuild('async', 'reset_async')"
        with trails.obstacle(conn, "faults", last):
            assert outcome(conn.execute, rebuild) == "TR001"
            row = trails.status(conn, "async")
            done = sum(map(len, trails.delivered(conn, "async").values()))
        assert done > 2
        assert (row.done, row.total, row.lag) == (done, 2002, 2002 - done)
        conn.execute("CALL syncsub_catch_up('async')")
        trails.assert_delivered(conn, "async")


@slow
def test_nothing_else_jumps(new_cluster):
    def assert_no_jump(database):
        with database.connect() as conn:
            last = trails.positions(conn)[-1]
            assert last < trails.write(conn, "a") < last + SLACK
            trails.assert_delivered(conn, "async")

    def assert_none_at_restarts(database):
        database.cluster.restart()
        assert_no_jump(database)
        database.cluster.crash()
        database.cluster.start()
        assert_no_jump(database)

    database = trails.create(new_cluster(), "async")
    with database.connect() as conn:
        trails.write(conn, "a")
    assert_none_at_restarts(database)
    early_dump = database.run("pg_dump").stdout

    standby, checkpoint = lagging_standby(new_cluster, database)
    promote(standby.cluster)
    with standby.connect() as conn:
        assert_goes_on_at(conn, JUMP, checkpoint)
    assert_none_at_restarts(standby)

    late_dump = standby.run("pg_dump").stdout
    for name, dump in ("early", early_dump), ("late", late_dump):
        restored = standby.cluster.create_database(name, extension=False)
        restored.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=dump)
        assert_no_jump(restored)
    with trails.create(standby.cluster, name="new").connect() as conn:
        assert trails.write(conn, "a") == 1


RETRIES = {
    "event id": """
        SELECT syncsub_execute('a', '{"type": "T", "id": "once"}')""",
    "command_id": """
        SELECT global_position
        FROM syncsub_decide('a', 'obey', '{"type": "T"}', 'once')""",
    "event id without a stream": """
        SELECT syncsub_dcb_execute('{"type": "T", "id": "once"}')""",
    "command_id without a stream": """
        SELECT global_position
        FROM syncsub_dcb_decide('[]', 'obey', '{"type": "T"}', 'once')""",
}


@slow
@pytest.mark.parametrize("by", RETRIES)
def test_retry_waits_for_a_synchronous_standby(new_cluster, by):
    database = trails.create(new_cluster())
    standby = stopped_standby(new_cluster, database)
    reconfigure(database.cluster, {"synchronous_standby_names": "*"})

    with (database.connect() as conn, database.connect() as client,
          ThreadPoolExecutor(1) as pool):
        def waits():
            return column(conn, f"""
                SELECT wait_event FROM pg_stat_activity
                WHERE pid = {client.info.backend_pid}""") == ["SyncRep"]

        def attempt():
            call = pool.submit(column, client, RETRIES[by])
            wait_until(lambda: call.done() or waits())
            assert not call.done()
            return call

        # The checkpointer tells the sessions, some time after the reload.
        conn.execute("CHECKPOINT")
        try:
            first = attempt()
            client.cancel()
            first.result(timeout=30)
            assert trails.positions(conn) == [1]

            retry = attempt()
            standby.cluster.start()
            assert retry.result(timeout=30) == [1]
        finally:
            client.cancel()

    database.cluster.crash()
    promote(standby.cluster)
    with standby.connect() as conn:
        assert trails.positions(conn) == [1]
