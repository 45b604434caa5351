-- A write that would pass a required subscription by is refused.
CREATE EXTENSION syncsub;
\i sql/fixtures/say_handler.sql
SELECT syncsub_subscribe('rule', 'say', '{A}', 'data IS NULL', required => true);
SELECT syncsub_execute('s', '{"type": "A"}');

-- Imports, best-effort writes, and writes while it is paused or stopped.
SELECT syncsub_import('s', '[{"type": "B"}, {"type": "A"}]');
\echo :SQLSTATE
\set VERBOSITY sqlstate
CALL syncsub_execute_best_effort('s', '[{"type": "B"}, {"type": "A"}]');
SELECT syncsub_pause('rule');
SELECT syncsub_execute('s', '[{"type": "B"}, {"type": "A"}]');
SELECT syncsub_resume('rule'), syncsub_stop();
SELECT syncsub_execute('s', '{"type": "A"}');
SELECT syncsub_stream_version('s'), (SELECT count(*) FROM syncsub_missed) AS missed;

-- Writes that do not match go on, by each way in.
\set unmatched '[{"type": "B"}, {"type": "A", "data": 1}]'
SELECT syncsub_execute('s', :'unmatched'), syncsub_import('s', :'unmatched');
CALL syncsub_execute_best_effort('s', :'unmatched');

-- A filter that raises cannot let an event past.
SET client_min_messages = error;
SELECT syncsub_subscribe('rule', 'say', '{A}', 'data::int > 0', required => true, replace => true);
RESET client_min_messages;
SELECT syncsub_execute('s', '{"type": "A", "data": "text"}');

-- Once it is no longer required, the event is an ordinary miss.
SET client_min_messages = error;
SELECT syncsub_subscribe('rule', 'say', '{A}', replace => true);
RESET client_min_messages;
SELECT syncsub_execute('s', '{"type": "A"}');
SELECT subscription_id, reason FROM syncsub_missed;

-- Required excludes skip, and is true or false.
SELECT syncsub_subscribe('z', 'say', required => true, on_error => 'skip');
SELECT syncsub_subscribe('z', 'say', required => NULL);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
