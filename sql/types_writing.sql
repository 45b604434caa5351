-- Every way in checks the data against its type's shape, and stores it as it was sent.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/payments.sql
\i sql/fixtures/deciders.sql
SELECT syncsub_execute('old', paid('{"pounds": 1}', 'first'), 0);
SELECT data FROM syncsub_decide('old', 'obey', paid('{"pounds": 2}'), command_id => 'second');
CALL define();
SELECT type, shape, upcast FROM syncsub_types;

-- The error names the event and the shape, and the whole call fails.
\set VERBOSITY default
SELECT syncsub_execute('s', jsonb_build_array(paid('{"cents": 1}'), '{"type": "Other"}'::jsonb, paid('{"cents": 0}')));
SELECT syncsub_execute('s', paid(NULL));
\set VERBOSITY sqlstate
SELECT syncsub_execute('s', paid('{"cents": "1"}'));
SELECT syncsub_execute('s', paid('{"euros": 0}'));
SELECT syncsub_execute('s', '{"type": "Paid", "data": null}');
CALL syncsub_execute_best_effort('s', paid('{}'));
SELECT syncsub_dcb_execute(paid('{}'));
SELECT syncsub_dcb_execute(paid('{}'), '[{"tags": ["u"]}]');
CALL syncsub_dcb_execute_best_effort(paid('{}'));
SELECT FROM syncsub_decide('s', 'obey', paid('{}'));
SELECT FROM syncsub_dcb_decide('[{"tags": ["u"]}]', 'obey', paid('{}'));
CREATE FUNCTION pay(e syncsub_event) RETURNS void LANGUAGE sql AS $$ SELECT syncsub_execute('s', paid(e.data)) $$;
SELECT syncsub_subscribe('pay', 'pay', '{Due}');
SELECT syncsub_execute('s', '{"type": "Due", "data": {}}');
SELECT count(*) FROM syncsub_events WHERE stream_id IS DISTINCT FROM 'old';

-- What fits, or is made to fit, is stored as it was sent. Other types are not checked.
SELECT syncsub_execute('s', jsonb_build_array(paid('{"cents": 1}'), paid('{"euros": 2}', 'third'), '{"type": "paid"}'::jsonb));
SELECT syncsub_execute('s', '{"type": "Due", "data": {"euros": 3}}');
SELECT syncsub_dcb_execute(paid('{"euros": 4}'), '[{"tags": ["u"]}]') > 0;
SELECT type, data FROM syncsub_events WHERE stream_id IS DISTINCT FROM 'old' ORDER BY global_position;

-- Retries are not checked, and are compared with what was sent.
SELECT syncsub_execute('old', paid('{"pounds": 1}', 'first'), 0);
CALL syncsub_execute_best_effort('old', paid('{"pounds": 1}', 'first'), 0);
SELECT data FROM syncsub_decide('old', 'obey', paid('{"pounds": 2}'), command_id => 'second');
SELECT syncsub_execute('s', paid('{"euros": 2}', 'third'));
SELECT syncsub_execute('s', paid('{"cents": 200}', 'third'));
SELECT data FROM syncsub_decide('d', 'obey', paid('{"euros": 5}'), command_id => 'fourth');
SELECT data FROM syncsub_decide('d', 'obey', paid('{"euros": 5}'), command_id => 'fourth');

-- Nor are imports and redactions.
SELECT syncsub_import('i', jsonb_build_array(paid('{}'), paid(NULL), paid('{"euros": "many"}')));
SELECT syncsub_redact(global_position, '{"data": null}') FROM syncsub_events WHERE id = 'third';
SELECT syncsub_redact(global_position, '{"data": {"euros": "some"}}') FROM syncsub_events WHERE id = 'first';

-- A definition is transactional, is replaced by the next, and is removed by a NULL shape.
BEGIN;
SELECT syncsub_define('Paid', 'exists($.pounds)');
SELECT type, shape, upcast IS NULL FROM syncsub_types;
SAVEPOINT removed;
SELECT syncsub_define('Paid', NULL), syncsub_execute('t', paid('{}'));
ROLLBACK TO removed;
SELECT syncsub_execute('t', paid('{"pounds": 1}'));
SELECT syncsub_execute('t', paid('{"cents": 1}'));
ROLLBACK;
SELECT syncsub_execute('t', paid('{"pounds": 1}'));
SELECT syncsub_execute('t', paid('{"cents": 1}'));
SELECT syncsub_define('Unknown', NULL);

-- Bad arguments, and other ways to change a definition.
CREATE FUNCTION is_stable(jsonb) RETURNS jsonb LANGUAGE sql STABLE AS 'SELECT $1';
CREATE FUNCTION gives_text(jsonb) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT $1::text';
CREATE FUNCTION takes_text(text) RETURNS jsonb LANGUAGE sql IMMUTABLE AS 'SELECT $1::jsonb';
CREATE FUNCTION gives_set(jsonb) RETURNS SETOF jsonb LANGUAGE sql IMMUTABLE AS 'SELECT $1';
CREATE FUNCTION pg_temp.fleeting(jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS 'SELECT $1';
SELECT syncsub_define(NULL, '$.a > 0');
SELECT syncsub_define('', '$.a > 0');
SELECT syncsub_define('T', '$.a');
SELECT syncsub_define('T', '$ ? (@.a > 0)');
SELECT syncsub_define('T', '$.a > $limit');
SELECT syncsub_define('T', NULL, 'to_cents');
CALL define('is_stable');
CALL define('gives_text');
CALL define('takes_text');
CALL define('gives_set');
CALL define('pg_temp.fleeting');
CALL define(1::regproc);
BEGIN READ ONLY;
CALL define();
ROLLBACK;
UPDATE syncsub_types SET upcast = NULL;
DELETE FROM syncsub_types;
SELECT type, upcast FROM syncsub_types;

DROP EXTENSION syncsub CASCADE;
DROP FUNCTION is_stable, gives_text, takes_text, gives_set;
:drop_payments;
