-- With on_error => 'skip', a failure undoes only that delivery, and is recorded.
CREATE EXTENSION syncsub;
\i sql/fixtures/steady_and_fussy_handlers.sql
\i sql/fixtures/missed_view.sql
SELECT syncsub_subscribe('fussy', 'fussy', on_error => 'skip'), syncsub_subscribe('steady', 'steady');
SELECT syncsub_execute('s', '[{"type": "e1"}, {"type": "Bad"}, {"type": "e3"}]');
TABLE done;
TABLE missed;
TRUNCATE work;

-- A cancel, a deadlock and a serialization failure are never swallowed.
\set VERBOSITY sqlstate
SELECT syncsub_execute('s', '{"type": "Bad", "data": ["57014"]}');
SELECT syncsub_execute('s', '{"type": "Bad", "data": ["40P01"]}');
SELECT syncsub_execute('s', '{"type": "Bad", "data": ["40001"]}');

-- Nor is a missing handler.
ALTER FUNCTION fussy RENAME TO gone;
SELECT syncsub_execute('s', '{"type": "e4"}');
ALTER FUNCTION gone RENAME TO fussy;
SELECT syncsub_stream_version('s'), syncsub_cancel('fussy');

-- A filter that raises is skipped like its handler. An array handler misses
-- all the events that it was given.
CREATE FUNCTION batch(events syncsub_event[]) RETURNS void LANGUAGE sql AS 'SELECT fussy(e) FROM unnest(events) e';
SELECT syncsub_subscribe('batch', 'batch', '{e1,Bad}', on_error => 'skip'),
       syncsub_subscribe('filter', 'fussy', '{e2,e3}', 'data::int > 0', on_error => 'skip');
SELECT syncsub_execute('s', '[{"type": "e1"}, {"type": "e2", "data": []}, {"type": "e3", "data": 1}, {"type": "Bad"}]');
TABLE done;
TABLE missed;
TRUNCATE work;
SELECT syncsub_cancel('batch'), syncsub_cancel('filter');

-- The events that a failed handler appended are undone. Outer events that were
-- delivered within it are delivered again.
CREATE FUNCTION append(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM syncsub_execute(e.stream_id, jsonb_build_object('type', e.subject));
  IF e.type = 'Regret' THEN RAISE 'regretted'; END IF;
END $$;
SELECT syncsub_subscribe('append', 'append', '{Append,Regret}', on_error => 'skip'), syncsub_subscribe('fussy', 'fussy');
SELECT syncsub_execute('t', '[{"type": "Regret", "subject": "Nested"}, {"type": "e2"}]');

-- Another subscription's error is swallowed on a nested event, never on an outer one.
SELECT syncsub_execute('t', '{"type": "Append", "subject": "Bad"}');
SELECT syncsub_execute('t', '[{"type": "Append", "subject": "Nested"}, {"type": "Bad"}]');
SELECT stream_version, type FROM syncsub_read('t');
TABLE done;
TABLE missed;

SELECT syncsub_subscribe('z', 'steady', on_error => 'ignore');
SELECT syncsub_subscribe('z', 'steady', on_error => NULL);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP TABLE work CASCADE;
