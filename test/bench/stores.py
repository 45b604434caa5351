"""The stores under test: how each is installed, appended to and read back.

Every payload travels as a bound parameter, so each server parses it on each
call, as it would an application's.
"""

import json
import os
import subprocess
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

import psycopg

from model import Script, Store

PEERS_DIRECTORY = Path(__file__).parent / "peers"

STREAM = "'account-' || :stream"
TYPE = "Deposited"
AMOUNT = 25
DATA = {
    "amount": AMOUNT,
    "currency": "EUR",
    "reference": "invoice 2291-0457, second instalment",
    "channel": "instant transfer",
    "payer": {"customer": "c-8841027", "country": "PT"},
}
PAYLOAD = json.dumps(DATA)
EVENT = json.dumps({"type": TYPE, "data": DATA})

# pgbench has no UUIDs, so a random id is :head and :tail, of 16 digits each.
ID_LOW, ID_SPAN = 10**15, 9 * 10**15
DRAW_ID = "".join(f"\\set {half} random({ID_LOW}, {ID_LOW + ID_SPAN - 1})\n"
                  for half in ("head", "tail"))


def array(items: Iterable[str]) -> str:
    """An array in the text form in which drivers bind one."""
    quoted = (json.dumps(item, ensure_ascii=False) for item in items)
    return "{" + ",".join(quoted) + "}"


def run_sql(sql: str) -> Callable[[str], None]:
    def install(database: str) -> None:
        with psycopg.connect(dbname=database) as connection:
            connection.execute(sql)
    return install


def run_peer_installer(command: list[str], **environment: str) -> None:
    subprocess.run(command, cwd=PEERS_DIRECTORY, env=os.environ | environment,
                   stdout=subprocess.DEVNULL, check=True)


def append_syncsub(count: int) -> Script:
    return Script(
        f"SELECT syncsub_execute({STREAM}, :events)",
        {"events": EVENT if count == 1 else f"[{', '.join([EVENT] * count)}]"})


def tagged_events(tag: str, count: int) -> str:
    """SQL for events that hold :data, tagged with an expression's value."""
    event = (f"jsonb_build_object('type', '{TYPE}', 'data', :data::jsonb,"
             f" 'tags', ARRAY[{tag}])")
    return f"jsonb_build_array({', '.join([event] * count)})"


def tag_query(tag: str) -> str:
    """SQL for the query that matches the events of tagged_events."""
    return (f"jsonb_build_array(jsonb_build_object('types', ARRAY['{TYPE}'],"
            f" 'tags', ARRAY[{tag}]))")


def install_message_db(database: str) -> None:
    run_peer_installer(
        ["bash", "node_modules/@eventide/message-db/database/install.sh"],
        DATABASE_NAME=database, CREATE_DATABASE="off")


def append_message_db(count: int) -> Script:
    """Message DB takes one event a call, so a batch calls it once a row.

    It indexes ids, which its clients draw at random. In a batch an id's first
    half is scattered by the row's number, so that ids land all over the index.
    """
    if count == 1:
        return Script(
            f"{DRAW_ID}SELECT write_message(:head::text || :tail::text,"
            f" {STREAM}, :type, :data)",
            {"type": TYPE, "data": PAYLOAD})
    return Script(
        f"{DRAW_ID}SELECT max(write_message("
        f"({ID_LOW} + :head::bigint * n % {ID_SPAN})::text"
        f" || :tail::text, {STREAM}, :type, data))"
        " FROM unnest(:data::jsonb[]) WITH ORDINALITY AS batch (data, n)",
        {"type": TYPE, "data": array([PAYLOAD] * count)})


def install_emmett(database: str) -> None:
    run_peer_installer(["node", "emmett-schema.mjs"], PGDATABASE=database)


def append_emmett(count: int) -> Script:
    """Emmett neither indexes nor compares ids, so sending the same random
    ones again costs it what new ones would, and nothing for making them."""
    return Script(
        "SELECT * FROM emt_append_to_stream(:ids, :data, :metadata, :versions,"
        f" :types, :kinds, {STREAM}, 'account', NULL, :partition)",
        {"ids": array(str(uuid.uuid4()) for _ in range(count)),
         "data": array([PAYLOAD] * count),
         "metadata": array(["{}"] * count),
         "versions": array(["1"] * count),
         "types": array([TYPE] * count),
         "kinds": array(["E"] * count),
         "partition": "emt:default"})


# What one would write by hand to the same end. It takes syncsub's JSON, and
# keeps the same two indexes, but has no ids, tags, validation or safe feed.
PLPGSQL_STORE = """
CREATE TABLE events (
  global_position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  stream_id text NOT NULL, stream_version bigint NOT NULL,
  type text NOT NULL, data jsonb, metadata jsonb,
  recorded_at timestamptz NOT NULL DEFAULT now(),
  UNIQUE (stream_id, stream_version));

CREATE FUNCTION append(stream text, batch jsonb, expected bigint = NULL)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  head bigint;
BEGIN
  PERFORM pg_advisory_xact_lock(hashtextextended(stream, 0));
  SELECT stream_version INTO head FROM events WHERE stream_id = stream
  ORDER BY stream_version DESC LIMIT 1;
  head := coalesce(head, 0);
  IF head <> expected THEN
    RAISE serialization_failure;
  END IF;
  IF jsonb_typeof(batch) = 'object' THEN
    INSERT INTO events (stream_id, stream_version, type, data, metadata)
    VALUES (stream, head + 1, batch->>'type', batch->'data',
            batch->'metadata');
    RETURN head + 1;
  END IF;
  INSERT INTO events (stream_id, stream_version, type, data, metadata)
  SELECT stream, head + n, e->>'type', e->'data', e->'metadata'
  FROM jsonb_array_elements(batch) WITH ORDINALITY AS given (e, n);
  RETURN head + jsonb_array_length(batch);
END $$;
"""


def append_plpgsql(count: int) -> Script:
    return Script(f"SELECT append({STREAM}, :events)",
                  append_syncsub(count).variables)


def append_bare(count: int) -> Script:
    if count == 1:
        return Script(f"INSERT INTO bare VALUES ({STREAM}, :type, :data)",
                      {"type": TYPE, "data": PAYLOAD})
    return Script(
        f"INSERT INTO bare SELECT {STREAM}, :type, unnest(:data::jsonb[])",
        {"type": TYPE, "data": array([PAYLOAD] * count)})


SYNCSUB = Store(
    "syncsub", run_sql("CREATE EXTENSION syncsub"), append_syncsub,
    "SELECT stream_id AS stream, data FROM syncsub_events")
MESSAGE_DB = Store(
    "message-db", install_message_db, append_message_db,
    "SELECT stream_name AS stream, data FROM messages")
EMMETT = Store(
    "emmett", install_emmett, append_emmett,
    "SELECT stream_id AS stream, message_data AS data FROM emt_messages")
PLPGSQL = Store(
    "plpgsql", run_sql(PLPGSQL_STORE), append_plpgsql,
    "SELECT stream_id AS stream, data FROM events")
# No event store, but the least that storing a row can cost.
BARE = Store(
    "bare-insert",
    run_sql("CREATE TABLE bare (stream text, type text, data jsonb)"),
    append_bare, "SELECT stream, data FROM bare")

PEERS = (MESSAGE_DB, EMMETT)
PEER_NAMES = tuple(peer.name for peer in PEERS)
