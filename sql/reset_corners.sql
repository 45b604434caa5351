-- Where resetting streams meets other features.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
\i sql/fixtures/roles.sql
CREATE SEQUENCE resets;
CREATE FUNCTION forget(stream_id text) RETURNS void LANGUAGE sql AS $$
  SELECT nextval('resets');
  DELETE FROM trails WHERE stream = stream_id
$$;
CREATE FUNCTION quote(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  INSERT INTO trails AS old VALUES (e.stream_id, e.data->>0) ON CONFLICT (stream) DO UPDATE SET trail = old.trail || excluded.trail
$$;

-- One SELECT that redacts many events resets each stream twice, also through a cursor and before an error.
SELECT syncsub_subscribe('p', 'quote'), syncsub_configure('p', '{"reset": "forget"}');
SELECT count(syncsub_execute('s' || n % 2, '{"type": "T", "data": "s"}')) FROM generate_series(1, 20) n;
BEGIN;
SELECT count(syncsub_redact(global_position, '{"data": "x"}')) FROM syncsub_events;
SELECT stream, trail, currval('resets') FROM outcome;
DECLARE redactions CURSOR FOR SELECT syncsub_redact(n, '{"data": "y"}') FROM generate_series(1, 19, 2) n;
MOVE 3 IN redactions;
TABLE outcome;
SAVEPOINT before;
SELECT syncsub_redact(n / (n - 8 <> 0)::int, '{"data": "z"}') FROM generate_series(2, 8, 2) n;
ROLLBACK TO before;
MOVE 2 IN redactions;
CLOSE redactions;
COMMIT;
TABLE outcome;

-- Within a function, each redaction resets at once.
DO $$ BEGIN
  PERFORM syncsub_redact(n, '{"data": "f"}') FROM generate_series(2, 6, 2) n;
  ASSERT (SELECT trail = 'fffxxxxxxx' FROM trails WHERE stream = 's0');
END $$;

-- What a fast-forward has delivered counts as had.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_configure('p', '{"reset": "forget"}');
BEGIN;
CALL write('a', 'A', 'B');
SELECT syncsub_fast_forward();
CALL write('a', 'C');
SELECT syncsub_redact(position_of('A'), '{"data": 1}'), syncsub_fast_forward();
TABLE outcome;
ROLLBACK;

-- A deferred constraint that the new rows violate ends the rebuild with its own error.
CALL start_over();
SELECT count(syncsub_execute('s' || n, jsonb_build_object('type', 'T', 'data', greatest(n, 10)))) FROM generate_series(1, 20000) n;
SELECT syncsub_subscribe('p', 'quote');
ALTER TABLE trails ADD CONSTRAINT once UNIQUE (trail) DEFERRABLE INITIALLY DEFERRED;
CALL syncsub_rebuild('p', 'forget');
ALTER TABLE trails DROP CONSTRAINT once;

-- A reset function that was passed runs as the role that passed it, whoever continues.
CALL start_over();
CALL write('a', 'A');
SELECT syncsub_subscribe('p', 'follow');
CREATE FUNCTION tell(stream_id text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE 'as %', current_user; END $$;
CREATE FUNCTION tell_all() RETURNS void LANGUAGE sql AS $$ SELECT tell('') $$;
SELECT syncsub_grant('regress_writer', 'admin');
\set VERBOSITY terse
SET ROLE regress_admin;
CALL syncsub_rebuild('p', 'tell');
SET ROLE regress_writer;
CALL syncsub_catch_up('p');
RESET ROLE;
CALL syncsub_catch_up('p');
SET ROLE regress_admin;
CALL syncsub_rebuild('p', 'tell_all');
RESET ROLE;
CALL syncsub_catch_up('p');

DROP EXTENSION syncsub CASCADE;
:drop_trails;
DROP SEQUENCE resets;
DROP FUNCTION forget, tell, tell_all;
DROP ROLE regress_none, regress_monitor, regress_reader, regress_writer, regress_admin;
