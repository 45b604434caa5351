-- Users' AFTER triggers on the events fire, with a warning when they are made.
CREATE EXTENSION syncsub;
\set VERBOSITY terse
CREATE FUNCTION each_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE '%: % of %', TG_NAME, TG_OP, coalesce(NEW.type, OLD.type);
  IF NEW.type = 'Bad' THEN RAISE 'refused'; END IF;
  RETURN NULL;
END $$;
CREATE FUNCTION each_call() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE '%', TG_NAME; RETURN NULL; END $$;
CREATE FUNCTION all_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE '%: %', TG_NAME, (SELECT count(*) FROM added); RETURN NULL; END $$;
CREATE FUNCTION announce(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'handler: %', e.type; END $$;
SELECT syncsub_subscribe('announce', 'announce', '{A}');
SELECT syncsub_execute('s', '{"type": "Warm"}');

CREATE TRIGGER per_row AFTER INSERT OR UPDATE OR DELETE ON syncsub_events FOR EACH ROW EXECUTE FUNCTION each_row();
CREATE TRIGGER per_statement AFTER INSERT ON syncsub_events EXECUTE FUNCTION each_call();
CREATE TRIGGER transition AFTER INSERT ON syncsub_events REFERENCING NEW TABLE AS added EXECUTE FUNCTION all_rows();

-- A call is one statement. Imports fire triggers too; a retry does not.
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "B"}]');
SELECT syncsub_import('s', '{"type": "A", "id": "1"}');
SELECT syncsub_import('s', '{"type": "A", "id": "1"}');

-- A trigger's error undoes the write.
SELECT syncsub_execute('s', '{"type": "Bad"}');
SELECT syncsub_stream_version('s');

-- Disabling them leaves the extension's own on, so erasing still removes the tags.
BEGIN;
ALTER TABLE syncsub_events DISABLE TRIGGER USER;
SELECT syncsub_execute('s', '{"type": "Tagged", "tags": ["t"]}');
SELECT count(*) > 0 AS has_keys FROM syncsub_keys;
SELECT syncsub_delete_stream('s');
SELECT count(*) > 0 AS has_keys FROM syncsub_keys;
ROLLBACK;

-- Erasing is an UPDATE or a DELETE.
SELECT syncsub_redact(1, '{"data": null}');
SELECT syncsub_delete_stream('s');

-- A WHEN condition and a deferral hold, and a large call is still one statement.
DROP TRIGGER per_row ON syncsub_events;
CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON syncsub_events INITIALLY DEFERRED
  FOR EACH ROW WHEN (NEW.stream_version = 700) EXECUTE FUNCTION each_row();
BEGIN;
SELECT syncsub_execute('s', jsonb_agg(jsonb_build_object('type', 'T' || n))) FROM generate_series(1, 1000) n;
COMMIT;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP FUNCTION each_row, each_call, all_rows;
