"""The feed, across prepared transactions, crashes, waits and restores."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import wait_until
from support.helpers import column, restore, write


def feed(conn, after=0, timeout="0"):
    return [stream for stream, in conn.execute(
        "SELECT stream_id FROM syncsub_read_all(%s, timeout => %s)",
        [after, timeout])]


def head(conn):
    return column(conn, "SELECT syncsub_head()")[0]


def prepare_between_two_writes(conn):
    write(conn, "before")
    conn.execute("BEGIN")
    write(conn, "prepared")
    conn.execute("PREPARE TRANSACTION 'open'")
    write(conn, "after")


@pytest.mark.parametrize("ending, rest", [
    ("COMMIT", ["prepared", "after"]), ("ROLLBACK", ["after"])])
def test_a_prepared_transaction_holds_the_feed(conn, ending, rest):
    prepare_between_two_writes(conn)
    held = feed(conn), head(conn)
    conn.execute(f"{ending} PREPARED 'open'")
    assert held == (["before"], 1)
    assert feed(conn, 1) == rest


def test_it_still_does_after_a_restart_and_a_crash(new_cluster):
    cluster = new_cluster({"max_prepared_transactions": 1})
    db = cluster.create_database("store")
    with db.connect() as conn:
        prepare_between_two_writes(conn)
    for end in cluster.crash, cluster.stop:
        end()
        cluster.start()
        with db.connect() as conn:
            assert (feed(conn), head(conn)) == (["before"], 1)
    with db.connect() as conn:
        conn.execute("COMMIT PREPARED 'open'")
        assert feed(conn, 1) == ["prepared", "after"]


@pytest.mark.parametrize("query", [
    "SELECT syncsub_head()",
    "SELECT max(global_position) FROM syncsub_read_all()"])
def test_a_crash_reuses_no_position_that_was_handed_out(new_cluster, query):
    cluster = new_cluster({"autovacuum": "off"})
    db = cluster.create_database("store")
    with db.connect() as conn:
        conn.execute("SET synchronous_commit = off")
        write(conn, "first")
        conn.execute("CHECKPOINT")
        # Left running, it would save the commits below of its own accord.
        wal_writer, = column(conn, """SELECT pid FROM pg_stat_activity
                                      WHERE backend_type = 'walwriter'""")
        os.kill(wal_writer, signal.SIGSTOP)
        for _ in range(3):
            write(conn, "unflushed")
        checkpoint, = column(conn, query)
        cluster.crash()
    assert checkpoint == 4
    cluster.start()
    with db.connect() as conn:
        write(conn, "new")
        assert feed(conn, checkpoint) == ["new"]


def poll_during(db, conn, action):
    """What a long poll returns, if `action` happens while it waits."""
    with db.connect() as reader, ThreadPoolExecutor() as pool:
        pid = reader.info.backend_pid
        reader.execute("SET statement_timeout = '10s'")
        poll = pool.submit(feed, reader, timeout="1h")
        wait_until(lambda: poll.done() or conn.execute(
            "SELECT wait_event_type = 'Extension' FROM pg_stat_activity"
            " WHERE pid = %s", [pid]).fetchone()[0])
        assert not poll.done()
        action()
        return poll.result()


def test_a_commit_wakes_a_long_poll(db, conn):
    assert poll_during(db, conn, lambda: write(conn, "a")) == ["a"]


def test_so_does_the_rollback_of_a_writer_that_held_it_back(db, conn):
    with db.connect(autocommit=False) as writer:
        write(writer, "undone")
        write(conn, "a")
        assert poll_during(db, conn, writer.rollback) == ["a"]


def test_a_writer_holds_the_feed_after_undoing_its_first_write(db, conn):
    with db.connect() as writer, writer.transaction():
        with writer.transaction(force_rollback=True):
            write(writer, "undone")
        write(writer, "slow")
        write(conn, "quick")
        assert feed(conn) == []
    assert feed(conn) == ["slow", "quick"]


def test_a_checkpoint_is_good_in_a_restored_store(db, conn, new_cluster):
    write(conn, "read")
    with conn.transaction(force_rollback=True):
        write(conn, "undone")
    checkpoint = head(conn)
    write(conn, "unread")
    cluster = new_cluster()
    restore(db, cluster, "custom")
    with cluster.connect("restored") as restored:
        write(restored, "new")
        assert feed(restored, checkpoint) == ["unread", "new"]
        assert feed(restored) == ["read", "unread", "new"]


@pytest.mark.parametrize("wait", [
    "syncsub_read_all(timeout => '1h')",
    "syncsub_receive('p', timeout => '1h')"])
def test_a_wait_ends_when_its_snapshot_does_harm(db, conn, wait):
    def has_ended():
        conn.execute("""DO $$ BEGIN FOR n IN 1..300 LOOP
            PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$""")
        return waiting.done()

    conn.execute("SELECT syncsub_subscribe('p', NULL, mode => 'pull')")
    with ThreadPoolExecutor() as pool, db.connect() as waiter:
        waiting = pool.submit(column, waiter, f"SELECT type FROM {wait}")
        try:
            wait_until(has_ended)
        finally:
            waiter.cancel()
        assert waiting.result() == []
