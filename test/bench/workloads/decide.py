"""Read a history, decide, and append only if the history still holds."""

from dataclasses import replace

from model import Comparison, Contestant, Script, Store, Workload
from runner import DATABASE, SEEDED_PER_STREAM
from stores import (DRAW_ID, EMMETT, MESSAGE_DB, PAYLOAD, PEER_NAMES, STREAM,
                    SYNCSUB, TYPE, run_sql, tag_query, tagged_events)

HOT = "'account-1'"
HISTORY = SEEDED_PER_STREAM
COMMAND = {"type": TYPE, "command": PAYLOAD}


def decider(event_type: str, tagged: bool = False) -> str:
    """Accept a deposit unless it takes the history's total over a limit."""
    tags = ", 'tags', e.tags" if tagged else ""
    return f"""
        CREATE FUNCTION deposit(history {event_type}[], command jsonb)
        RETURNS jsonb LANGUAGE plpgsql AS $$
        DECLARE
          e {event_type};
          total numeric := (command->'amount')::numeric;
        BEGIN
          FOREACH e IN ARRAY history LOOP
            total := total + (e.data->'amount')::numeric;
          END LOOP;
          IF total > 1e9 THEN
            RAISE 'over the limit';
          END IF;
          RETURN jsonb_build_object('type', '{TYPE}', 'data', command{tags});
        END $$;"""


# On the hot stream a client reads the last HISTORY events that it knows of,
# and any newer ones. \gset and \aset leave the last row in :last_*.
DECIDE = Contestant(SYNCSUB.name, SYNCSUB, Script(
    f"\\set after :last_stream_version - {HISTORY}\n"
    f"SELECT stream_version FROM syncsub_decide({HOT}, 'deposit', :command,"
    " after_version => :after) \\gset last_",
    {**COMMAND, "last_stream_version": str(HISTORY)}),
    setup=decider("syncsub_event"))

# pgbench retries after SQLSTATE 40001 only, so each peer's conflict is given
# that code. Neither pays for logging it.
UNLOGGED_ERRORS = f"ALTER DATABASE {DATABASE} SET log_min_messages = log;"

MESSAGE_DB_CLIENT = Contestant(MESSAGE_DB.name, MESSAGE_DB, Script(
    f"\\set first :last_position - {HISTORY - 1}\n"
    f"SELECT * FROM get_stream_messages({HOT}, :first) \\aset last_\n"
    f"{DRAW_ID}SELECT write_message(:head::text || :tail::text, {HOT},"
    " :type, :command, NULL, :last_position)",
    {**COMMAND, "last_position": str(HISTORY - 1)}),
    setup=UNLOGGED_ERRORS + """
        DO $$ BEGIN
          EXECUTE regexp_replace(
            pg_get_functiondef('write_message'::regproc),
            '(RAISE EXCEPTION[^;]*);', '\\1 USING ERRCODE = ''40001'';');
        END $$""")

EMMETT_CLIENT = Contestant(EMMETT.name, EMMETT, Script(
    f"\\set first :last_stream_position - {HISTORY - 1}\n"
    "SELECT stream_id, stream_position, global_position, message_data,"
    " message_metadata, message_schema_version, message_type, message_id"
    f" FROM emt_messages WHERE stream_id = {HOT} AND partition = :partition"
    " AND NOT is_archived AND stream_position >= :first"
    " ORDER BY stream_position \\aset last_\n"
    "SELECT success OR conflict() FROM emt_append_to_stream(:ids, :data,"
    f" :metadata, :versions, :types, :kinds, {HOT}, 'account',"
    " :last_stream_position, :partition)",
    {**EMMETT.append(1).variables, "last_stream_position": str(HISTORY)}),
    setup=UNLOGGED_ERRORS + """
        CREATE FUNCTION conflict() RETURNS boolean LANGUAGE plpgsql
        AS 'BEGIN RAISE serialization_failure; END'""")


def on_one_stream(name: str, clients: int) -> Workload:
    return Workload(name, [DECIDE, MESSAGE_DB_CLIENT, EMMETT_CLIENT],
                    [Comparison(PEER_NAMES, 2.0)], clients=clients)


# It reads and decides before it takes the lock, so as to hold it briefly,
# and decides again under the lock if it has missed an event.
TABLE_LOCK_STORE = """
CREATE TABLE events (
  global_position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  type text NOT NULL, data jsonb, tags text[] NOT NULL,
  recorded_at timestamptz NOT NULL DEFAULT now());
CREATE TABLE event_tags (tag text COLLATE "C", global_position bigint,
                         PRIMARY KEY (tag, global_position));

CREATE FUNCTION matches(wanted text, types text[], after bigint)
RETURNS events[] LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN ARRAY(
    SELECT e FROM event_tags t JOIN events e USING (global_position)
    WHERE t.tag = wanted AND t.global_position > after AND e.type = ANY (types)
    ORDER BY t.global_position);
END $$;

CREATE FUNCTION append(event jsonb) RETURNS events LANGUAGE plpgsql AS $$
DECLARE
  stored events;
BEGIN
  INSERT INTO events (type, data, tags)
  VALUES (event->>'type', event->'data',
          ARRAY(SELECT jsonb_array_elements_text(event->'tags')))
  RETURNING * INTO stored;
  INSERT INTO event_tags SELECT unnest(stored.tags), stored.global_position;
  RETURN stored;
END $$;

CREATE FUNCTION decide(tag text, types text[], command jsonb)
RETURNS events LANGUAGE plpgsql AS $$
DECLARE
  history events[] := matches(tag, types, 0);
  event jsonb := deposit(history, command);
  missed events[];
BEGIN
  LOCK TABLE events IN EXCLUSIVE MODE;
  missed := matches(
    tag, types, coalesce(history[cardinality(history)].global_position, 0));
  IF cardinality(missed) > 0 THEN
    event := deposit(history || missed, command);
  END IF;
  RETURN append(event);
END $$;
"""


def append_tagged(count: int) -> Script:
    return Script(
        f"SELECT syncsub_dcb_execute({tagged_events(STREAM, count)})",
        {"data": PAYLOAD})


def append_table_lock(count: int) -> Script:
    return Script("SELECT append(event) FROM jsonb_array_elements("
                  f"{tagged_events(STREAM, count)}) AS event",
                  {"data": PAYLOAD})


# In these two stores an account is a tag, which stands in for the stream.
TAGGED = replace(
    SYNCSUB, name="syncsub-tagged", append=append_tagged,
    events="SELECT tags[1] AS stream, data FROM syncsub_events")
TABLE_LOCK = Store(
    "table-lock", run_sql(TABLE_LOCK_STORE), append_table_lock,
    "SELECT tag AS stream, data"
    " FROM events JOIN event_tags USING (global_position)")

WORKLOADS = [
    on_one_stream("decide-1", clients=1),
    on_one_stream("decide-8-hot", clients=8),
    Workload(
        "dcb-decide-8-durable",
        [Contestant(SYNCSUB.name, TAGGED, Script(
            f"SELECT * FROM syncsub_dcb_decide({tag_query(STREAM)},"
            " 'deposit', :command)", COMMAND),
            setup=decider("syncsub_event", tagged=True)),
         Contestant(TABLE_LOCK.name, TABLE_LOCK, Script(
             f"SELECT * FROM decide({STREAM}, ARRAY[:type], :command)",
             COMMAND), setup=decider("events", tagged=True))],
        [Comparison([TABLE_LOCK.name], 2.0)], clients=8, durable=True),
]
