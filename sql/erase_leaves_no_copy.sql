-- What is erased is in none of the extension's tables afterwards.
CREATE EXTENSION syncsub;
CREATE FUNCTION tables_with(needle text) RETURNS SETOF regclass LANGUAGE plpgsql AS $$
DECLARE
  member regclass;
  holds boolean;
BEGIN
  FOR member IN
    SELECT c.oid FROM pg_class c
    JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'
    JOIN pg_extension e ON e.oid = d.refobjid
    WHERE e.extname = 'syncsub' AND c.relkind = 'r' ORDER BY c.relname
  LOOP
    EXECUTE format('SELECT EXISTS (SELECT FROM %s t WHERE strpos(t::text, $1) > 0)', member) INTO holds USING needle;
    IF holds THEN RETURN NEXT member; END IF;
  END LOOP;
END $$;

-- These handlers quote the events in their errors. The array handler's error
-- also lands on the miss of the harmless event.
CREATE FUNCTION quote_one(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE 'cannot handle %', e; END $$;
CREATE FUNCTION quote_all(events syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE 'cannot handle %', events; END $$;
SELECT syncsub_subscribe('one', 'quote_one', on_error => 'skip'),
       syncsub_subscribe('all', 'quote_all', on_error => 'skip');
CREATE FUNCTION plant(stream text) RETURNS bigint LANGUAGE sql SET client_min_messages = error AS $$
  SELECT syncsub_execute(stream, '[{"type": "Harmless"},
    {"type": "T", "data": "secret-1", "metadata": {"k": "secret-2"}, "subject": "secret-3", "tags": ["secret-4"]}]');
  SELECT syncsub_last_position();
$$;

-- Redacting keeps the misses, and the texts that cannot quote the event.
SELECT plant('kept') AS position \gset
SELECT tables_with('secret');
SELECT syncsub_redact(:position, '{"data": null, "metadata": null, "subject": null, "tags": ["other"]}');
SELECT tables_with('secret');
SELECT subscription_id, global_position, reason, error IS NOT NULL AS has_text FROM syncsub_missed ORDER BY 1, 2;

-- Deleting a stream takes its name and its misses too.
SELECT plant('secret-stream');
SELECT syncsub_delete_stream('secret-stream');
SELECT tables_with('secret');
SELECT id, missed FROM syncsub_status ORDER BY id;

SELECT plant('secret-stream');
SELECT syncsub_truncate();
SELECT tables_with('secret');

-- A cancelled subscription keeps nothing either.
SELECT plant('secret-stream');
SELECT syncsub_cancel('one');
SELECT syncsub_delete_stream('secret-stream');
SELECT tables_with('secret');

DROP FUNCTION tables_with, plant;
SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
