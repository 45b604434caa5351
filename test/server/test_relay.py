"""examples/relay puts each event into NATS JetStream once, in stream order."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from psycopg.types.json import Jsonb

from support import npm
from support.cluster import wait_until
from support.helpers import append, column
from support.sample import wait_for

RELAY = Path(__file__).parents[2] / "examples" / "relay"
NATS_SERVER = shutil.which("nats-server") or "/usr/sbin/nats-server"

# Creates the stream if need be, and prints its messages.
READ = """
    import { jetstreamManager } from "@nats-io/jetstream";
    import { connect } from "@nats-io/transport-node";
    const nats = await connect({ servers: process.argv[1] });
    const { streams } = await jetstreamManager(nats);
    const { state } = await streams.add({ name: "s", subjects: ["events"] });
    for (let seq = 1; seq <= state.last_seq; seq++)
      console.log((await streams.getMessage("s", { seq })).string());
    await nats.close();
"""

# A relay that finds this function first hangs between publishing its third
# batch and acknowledging it.
HANGING_ACK = """
    CREATE SCHEMA hanging;
    CREATE SEQUENCE acks;
    CREATE FUNCTION hanging.syncsub_ack(receipt text, up_to bigint = NULL)
    RETURNS void LANGUAGE sql AS $$
        SELECT pg_sleep(600) WHERE nextval('acks') = 3;
        SELECT public.syncsub_ack(receipt, up_to)
    $$
"""
HUNG = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event = 'PgSleep'
"""


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def nats_url(tmp_path_factory):
    """A server with JetStream, on a free port of the loopback interface."""
    home = tmp_path_factory.mktemp("nats")
    with running([NATS_SERVER, "--addr", "127.0.0.1", "--port", "-1",
                  "--jetstream", "--store_dir", home,
                  "--ports_file_dir", home]) as server:
        ports = home / f"nats-server_{server.pid}.ports"
        wait_until(lambda: ports.exists() and ports.stat().st_size)
        yield json.loads(ports.read_text())["nats"][0]


@pytest.mark.slow
def test_a_killed_relay_loses_and_repeats_nothing(conn, nats_url, tmp_path):
    def published():
        return [json.loads(line) for line in subprocess.run(
            ["node", "--input-type=module", "--eval", READ, nats_url],
            cwd=tmp_path, check=True, stdout=subprocess.PIPE, timeout=60
        ).stdout.splitlines()]

    def relay(search_path):
        info = conn.info
        return running(
            ["node", "relay.mjs", "relay", nats_url, "events", "2s"],
            cwd=tmp_path, env={
                **os.environ, "PGHOST": info.host, "PGPORT": str(info.port),
                "PGUSER": info.user, "PGDATABASE": info.dbname,
                "PGOPTIONS": f"-c search_path={search_path}"})

    npm.install(RELAY, tmp_path)
    conn.execute("SELECT syncsub_subscribe('relay', NULL, mode => 'pull')")
    conn.execute(HANGING_ACK)
    for n in range(200):
        conn.execute("SELECT syncsub_execute(%s, %s)", [
            f"s{n % 20}", Jsonb({"type": "T", "data": 2**53 + n})])
    for source in "/a", "/b":
        event = {"type": "T", "source": source, "id": "same\né"}
        assert append(conn, source, event) == 1
    stored = column(conn, """
        SELECT syncsub_to_cloudevent(e) FROM syncsub_events e
        ORDER BY global_position""")

    # No stream captures the subject yet, so the first events fail.
    with relay("public"):
        wait_until(lambda: column(conn, "SELECT 1 FROM syncsub_missed"))
    assert published() == []

    with relay("hanging,public"):
        wait_until(lambda: column(conn, HUNG))
    conn.execute(f"SELECT pg_terminate_backend(pid) FROM ({HUNG}) hung")
    assert 0 < len(published()) < len(stored)

    with relay("public") as restarted:
        wait_for(conn, "relay")
        assert restarted.poll() is None

    def stream(event):
        return event["streamid"]

    assert sorted(published(), key=stream) == sorted(stored, key=stream)
