"""Consumer processes in Python and Node.js that die, stall and lose servers.

The programs are in support/consumers. See support/helpers.py for longer runs
and other seeds.
"""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.types.json import Jsonb

from support import npm
from support.cluster import AS_USER, Database, wait_until
from support.helpers import SECONDS, SEED, column
from support.servers import promote, reconfigure

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).parent / "support" / "consumers"
STREAMS = 24
LEASE = 0.4
SERVER = {"deadlock_timeout": "100ms", "wal_retrieve_retry_interval": "100ms"}

# The consumers call the three functions through these, which keep a record.
SCHEMA = f"""
CREATE TABLE settings AS SELECT interval '{LEASE}s' AS lease;
CREATE TABLE trails (stream_id text PRIMARY KEY,
                     positions bigint[] DEFAULT '{{}}',
                     secrets text[] DEFAULT '{{}}');
INSERT INTO trails SELECT generate_series(0, {STREAMS - 1});
CREATE TABLE workers (language text);
CREATE TABLE erased (secret text);
CREATE TABLE handouts (receipt text, global_position bigint, stream_id text,
                       given_at timestamptz, held_until timestamptz);
CREATE INDEX ON handouts (receipt);

CREATE FUNCTION receive() RETURNS SETOF syncsub_delivery LANGUAGE sql AS $$
  WITH got AS (SELECT * FROM syncsub_receive('p', 8, (TABLE settings), '0.2s')
  ), noted AS (
    INSERT INTO handouts SELECT receipt, global_position, stream_id,
      clock_timestamp(), clock_timestamp() + (TABLE settings) FROM got)
  TABLE got $$;
CREATE FUNCTION work(text, text, bigint, text) RETURNS void LANGUAGE sql AS $$
  UPDATE trails SET positions = positions || $3, secrets = secrets || $4
  WHERE stream_id = $2;
  INSERT INTO workers VALUES ($1) $$;
CREATE FUNCTION let_go(text, bigint) RETURNS void LANGUAGE sql AS $$
  UPDATE handouts SET held_until = least(held_until, clock_timestamp())
  WHERE receipt = $1 AND global_position <= coalesce($2, global_position) $$;
CREATE FUNCTION ack(text, bigint) RETURNS void LANGUAGE sql AS $$
  SELECT syncsub_ack($1, $2), let_go($1, $2) $$;
CREATE FUNCTION nack(text, bigint) RETURNS void LANGUAGE sql AS $$
  SELECT syncsub_nack($1, $2, 'not now'), let_go($1, NULL) $$;

SELECT syncsub_subscribe('p', NULL, mode => 'pull');
"""
FAULTS = {
    "lost, repeated or out of order": """
        SELECT stream_id, positions, due
        FROM trails t, LATERAL (SELECT ARRAY(
            SELECT global_position FROM syncsub_events
            WHERE stream_id = t.stream_id AND type <> 'Killer'
            ORDER BY 1)) AS events (due)
        WHERE positions <> due""",
    "with two consumers": """
        SELECT * FROM handouts a JOIN handouts b USING (stream_id)
        WHERE a.receipt <> b.receipt
          AND b.given_at BETWEEN a.given_at AND a.held_until""",
    "committed after its erasure": """
        SELECT stream_id, secret FROM trails, erased
        WHERE secret = ANY (secrets)""",
}


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    directory = tmp_path_factory.mktemp("consumers")
    npm.install(PROGRAMS, directory)
    return {"python": [sys.executable, directory / "consumer.py"],
            "node": ["node", directory / "consumer.mjs"]}


class Consumer:
    """A process that is started again whenever it has been killed."""

    def __init__(self, command, host, port, dbname):
        self.command, self.deaths = command, 0
        self.env = {**os.environ, "PGHOST": str(host), "PGPORT": str(port),
                    "PGDATABASE": dbname, "PGUSER": "postgres"}
        self.start()

    def start(self):
        # An orphaned process group with a stopped member gets SIGHUP.
        self.process = subprocess.Popen(
            self.command, env=self.env, start_new_session=True)

    def revive(self):
        if self.process.poll() is not None:
            assert self.process.returncode == -signal.SIGKILL
            self.deaths += 1
            self.start()

    def close(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL


@contextmanager
def pgbouncer(home, host):
    (home / "pgbouncer.ini").write_text("\n".join([
        "[databases]", f"store = host={host} user=postgres",
        "[pgbouncer]", "listen_addr =", f"unix_socket_dir = {home}",
        "listen_port = 6432", "auth_type = any", "pool_mode = transaction",
        "default_pool_size = 2", "server_round_robin = 1",
        "server_login_retry = 0.2", ""]))
    with subprocess.Popen(["/usr/sbin/pgbouncer", "--quiet",
                           home / "pgbouncer.ini"], **AS_USER) as pooler:
        try:
            wait_until((home / ".s.PGSQL.6432").exists)
            yield
        finally:
            pooler.terminate()


def some_events(dice):
    types = dice.choices(["Plain", "Flaky"], [30, 1], k=dice.randint(1, 3))
    return Jsonb([{"type": type, "data": f"secret-{dice.getrandbits(64):x}"}
                  for type in types])


def assert_sound(conn):
    for fault, query in FAULTS.items():
        assert conn.execute(query).fetchall() == [], fault


def supervise(conn, consumers, goal):
    """Keep the consumers running until the status meets the goal."""
    def reached():
        for consumer in consumers:
            consumer.revive()
        return column(conn, f"SELECT {goal} FROM syncsub_status") == [True]
    try:
        wait_until(reached, 60 + SECONDS)
    finally:
        print(*conn.execute("TABLE syncsub_status"),
              *conn.execute("TABLE syncsub_missed"), sep="\n")


class Chaos:
    """Each role is one turn, which its thread repeats until time is up."""

    def __init__(self, host, consumers):
        self.host, self.consumers = host, consumers
        self.over = threading.Event()

    def repeat(self, number, role, pause):
        dice = random.Random(f"{SEED} {number}")
        try:
            while not self.over.is_set():
                try:
                    with psycopg.connect(
                            host=str(self.host), dbname="store",
                            user="postgres", autocommit=True) as conn:
                        while not self.over.wait(dice.uniform(0, pause)):
                            role(conn, dice)
                except psycopg.OperationalError as error:
                    if error.sqlstate not in (None, "40P01"):
                        raise
                    time.sleep(0.05)
        finally:
            self.over.set()

    def write(self, conn, dice):
        with conn.transaction(force_rollback=dice.random() < 0.2):
            conn.execute("SELECT syncsub_execute(%s, %s)",
                         [str(dice.randrange(STREAMS)), some_events(dice)])
            time.sleep(dice.uniform(0, 0.01))

    def repartition(self, conn, dice):
        conn.execute("SELECT syncsub_configure('p', %s)",
                     [Jsonb({"partitions": dice.choice([3, 7, 16])})])

    def erase(self, conn, dice):
        """Aim at an event that a consumer has, and clear its copies."""
        with conn.transaction():
            for position, stream, secret in conn.execute("""
                SELECT global_position, e.stream_id, data
                FROM handouts JOIN syncsub_events e USING (global_position)
                WHERE data IS NOT NULL ORDER BY held_until DESC LIMIT 1
            """).fetchall():
                if dice.random() < 0.3:
                    conn.execute("SELECT syncsub_delete_stream(%s)", [stream])
                    conn.execute("UPDATE trails SET positions = DEFAULT"
                                 " WHERE stream_id = %s", [stream])
                else:
                    conn.execute("SELECT syncsub_redact(%s, %s)",
                                 [position, Jsonb({"data": None})])
                conn.execute("""
                    UPDATE trails SET secrets = array_remove(secrets, %s)
                    WHERE stream_id = %s""", [secret, stream])
                conn.execute("INSERT INTO erased VALUES (%s)", [secret])

    def disturb(self, conn, dice):
        consumer = dice.choice(self.consumers)
        if dice.random() < 0.3:
            consumer.close()
        else:
            consumer.process.send_signal(signal.SIGSTOP)
            time.sleep(LEASE * 1.5)
            consumer.process.send_signal(signal.SIGCONT)
        consumer.revive()


def test_each_event_takes_effect_once_and_in_order(new_cluster, commands):
    """The standby is synchronous, or it could lack a partial ack."""
    primary = new_cluster(SERVER)
    with primary.create_database("store").connect() as conn:
        conn.execute(SCHEMA)
    standby = new_cluster(standby_of=primary)
    reconfigure(primary, {"synchronous_standby_names": "*"})
    host = primary.home / "current"
    host.symlink_to(primary.home)

    def crash():
        primary.crash()
        primary.start()

    def fail_over():
        primary.crash()
        promote(standby)
        host.unlink()
        host.symlink_to(standby.home)

    def await_work(cluster):
        """Let no phase pass idle, however slow the machine."""
        query = "SELECT count(*) FROM workers"
        with cluster.connect("store") as conn:
            before, = column(conn, query)
            chaos.over.wait(SECONDS / 2)
            wait_until(lambda: chaos.over.is_set()
                       or column(conn, query)[0] > before + 20, 60)

    with ExitStack() as stack:
        stack.enter_context(pgbouncer(primary.home, host))
        consumers = []
        for command in commands.values():
            for address in (host, 5432), (primary.home, 6432):
                consumers.append(Consumer(command, *address, "store"))
                stack.callback(consumers[-1].close)

        chaos = Chaos(host, consumers)
        roles = [(chaos.write, 0.06), (chaos.write, 0.06), (chaos.erase, 0.8),
                 (chaos.repartition, 3), (chaos.disturb, 0.2)]
        with ThreadPoolExecutor(len(roles)) as pool:
            threads = [pool.submit(chaos.repeat, number, *role)
                       for number, role in enumerate(roles)]
            try:
                for disaster in crash, fail_over:
                    await_work(primary)
                    disaster()
                await_work(standby)
            finally:
                chaos.over.set()
        for thread in threads:
            thread.result()

        with Database(standby, "store").connect() as conn:
            supervise(conn, consumers, "lag = 0 AND missed = 0")
            assert_sound(conn)
            assert set(column(conn, "TABLE workers")) == set(commands)


def test_an_event_that_kills_its_consumers_is_the_only_dead_letter(
        db, conn, commands):
    """On a busy machine, an innocent event's lease must not run out twice."""
    conn.execute(SCHEMA)
    conn.execute("""
        UPDATE settings SET lease = '1s';
        SELECT syncsub_configure('p', '{"partitions": 2, "max_attempts": 2}');
        SELECT syncsub_execute((n % 6)::text, jsonb_build_object(
            'type', CASE n WHEN 15 THEN 'Killer' ELSE 'Plain' END))
        FROM generate_series(1, 36) n""")
    with ExitStack() as stack:
        consumers = []
        for command in commands.values():
            consumers.append(Consumer(command, db.cluster.home, 5432, db.name))
            stack.callback(consumers[-1].close)

        supervise(conn, consumers, """lag = 0 AND NOT EXISTS (
            SELECT FROM syncsub_missed WHERE reason = 'retrying')""")
        assert conn.execute("""
            SELECT global_position, reason FROM syncsub_missed ORDER BY 1
        """).fetchall() == [
            (15, "failed"), (21, "held"), (27, "held"), (33, "held")]

        # Twice alone, and once in a batch, unless that lease ran out first.
        assert sum(consumer.deaths for consumer in consumers) in (2, 3)

        conn.execute("SELECT syncsub_forget_missed('p', '{15}')")
        supervise(conn, consumers, "missed = 0")
        assert_sound(conn)
