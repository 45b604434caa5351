"""What operators do with whole servers: replicate, fail over and recover."""

import shutil
import subprocess

from psycopg import sql
from psycopg.conninfo import make_conninfo

from support.cluster import Database, wait_until
from support.helpers import column

JUMP = 2 ** 33  # for each timeline
LOGICAL = {"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"}
ARCHIVING = {"archive_mode": "on", "archive_command": "true"}


def reconfigure(cluster, settings):
    """Change settings of a running server, and wait until they hold."""
    def in_force():
        with cluster.connect() as conn:
            return settings == dict(conn.execute(
                "SELECT name, setting FROM pg_settings WHERE name = ANY (%s)",
                [list(settings)]).fetchall())

    cluster.configure(settings)
    cluster.run("pg_ctl", "reload", "--pgdata", cluster.data)
    wait_until(in_force)


def flush(conn):
    """Return an LSN that is flushed, and past all that has committed."""
    return column(conn, "SELECT pg_logical_emit_message(true, 'test', '')")[0]


def wait_for_standby(old, new):
    lsn = flush(old)
    wait_until(lambda: new.execute(
        "SELECT pg_last_wal_replay_lsn() >= %s", [lsn]).fetchone()[0])


def stopped_standby(new_cluster, database):
    """A Database that has all commits so far, and lags from now on."""
    standby = Database(new_cluster(standby_of=database.cluster), database.name)
    with database.connect() as old, standby.connect() as new:
        wait_for_standby(old, new)
    standby.cluster.stop()
    return standby


def promote(cluster):
    with cluster.connect() as conn:
        assert column(conn, "SELECT pg_promote()") == [True]


class Backup:
    """A base backup of an ARCHIVING server, and the WAL that follows it."""

    def __init__(self, new_cluster, database):
        self._source = database.cluster
        self._archive = self._source.home / "archive"
        self._archive.mkdir()
        shutil.chown(self._archive, self._source.home.owner())
        reconfigure(self._source, {
            "archive_command": f"cp %p {self._archive}/partial"
                               f" && mv {self._archive}/partial"
                               f" {self._archive}/%f"})
        self._target = stopped_standby(new_cluster, database)
        self._files = self._target.cluster.home / "backup"
        self._target.cluster.data.rename(self._files)
        (self._files / "standby.signal").rename(
            self._files / "recovery.signal")

    def mark(self, point):
        """Name the present moment, and see it into the archive."""
        with self._source.connect() as conn:
            segment, = conn.execute(
                "SELECT pg_walfile_name(pg_create_restore_point(%s))",
                [point]).fetchone()
            conn.execute("SELECT pg_switch_wal()")
        wait_until((self._archive / segment).exists)

    def recover(self, point):
        """Return the Database at that point. It replaces any earlier one."""
        cluster = self._target.cluster
        cluster.stop("immediate")
        shutil.rmtree(cluster.data, ignore_errors=True)
        subprocess.run(["cp", "-a", self._files, cluster.data], check=True)
        settings = (cluster.data / "postgresql.conf").read_text()
        cluster.configure({
            "restore_command": f"cp {self._archive}/%f %p",
            "recovery_target_name": point,
            "recovery_target_timeline": "current",
            "recovery_target_action": "promote"})
        cluster.start()
        with cluster.connect() as conn:
            wait_until(lambda: column(
                conn, "SELECT pg_is_in_recovery()") == [False])
            timeline = column(
                conn, "SELECT pg_walfile_name(pg_current_wal_lsn())")[0][:8]

        # A later standby must not inherit the target, and a later recovery
        # must know that this timeline is taken.
        (cluster.data / "postgresql.conf").write_text(settings)
        wait_until((self._archive / f"{timeline}.history").exists)
        return self._target


def replicate(old, new, tables):
    """Make the logical subscription `store`, and wait for its first copy."""
    old.execute(f"CREATE PUBLICATION store FOR {tables}")
    address = make_conninfo(
        host=old.info.host, dbname=old.info.dbname, user=old.info.user)
    new.execute(sql.SQL(
        "CREATE SUBSCRIPTION store CONNECTION {} PUBLICATION store"
    ).format(sql.Literal(address)))
    wait_until(lambda: column(new, """
        SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel
    """) == [True], timeout=60)


def wait_for_subscriber(old):
    lsn = flush(old)
    wait_until(lambda: old.execute("""
        SELECT FROM pg_stat_replication WHERE replay_lsn >= %s
    """, [lsn]).rowcount)
