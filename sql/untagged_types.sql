-- A query is refused if it names, without tags, a type whose events it cannot all see.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/deciders.sql
\set by_type '[{"types": ["T"]}]'
PREPARE by_type AS SELECT ARRAY(SELECT global_position FROM syncsub_dcb_read(:'by_type'));

-- Events with a tag, or without a stream, are all seen.
SELECT syncsub_execute('a', '{"type": "T", "tags": ["x"]}'), syncsub_dcb_execute('{"type": "T"}');
EXECUTE by_type;

-- The refusal names an untagged event.
SELECT syncsub_execute('b', '{"type": "T"}');
SELECT syncsub_execute('c', '{"type": "T"}'), syncsub_execute('d', '{"type": "T"}');
\set VERBOSITY default
EXECUTE by_type;
\set VERBOSITY sqlstate

-- It applies to conditions and deciders, and to any item and type of a query.
SELECT syncsub_dcb_execute('{"type": "U"}', :'by_type', 5);
CALL syncsub_dcb_execute_best_effort('{"type": "U"}', :'by_type', 5);
SELECT type FROM syncsub_dcb_decide(:'by_type', 'obey', '{"type": "U"}');
SELECT type FROM syncsub_dcb_read('[{"tags": ["x"]}, {"types": ["A", "T"]}]');

-- An item with a tag, another type and the empty query are accepted.
SELECT count(*) FROM syncsub_dcb_read('[{"types": ["T"], "tags": ["x"]}, {"types": ["t"]}]');
SELECT count(*) FROM syncsub_dcb_read('[]');

-- It names the next event until all are tagged or deleted.
\set VERBOSITY default
SELECT syncsub_redact(3, '{"tags": ["x"]}');
EXECUTE by_type;
SELECT syncsub_delete_stream('c');
BEGIN READ ONLY;
EXECUTE by_type;
ROLLBACK;
\set VERBOSITY sqlstate

-- A repair that is rolled back does not count.
BEGIN;
SELECT syncsub_delete_stream('d');
EXECUTE by_type;
ROLLBACK;
EXECUTE by_type;

-- After the last repair the query works, also in a read-only transaction.
SELECT syncsub_execute('d', '{"type": "T"}');
SELECT syncsub_delete_stream('d');
BEGIN READ ONLY;
EXECUTE by_type;
COMMIT;
EXECUTE by_type;

-- The refusal comes back with a new untagged event, an import, or the removal of tags.
SELECT syncsub_execute('e', '{"type": "T"}');
EXECUTE by_type;
SELECT syncsub_delete_stream('e');
EXECUTE by_type;
SELECT syncsub_import('e', '{"type": "T", "tags": []}');
EXECUTE by_type;
SELECT syncsub_delete_stream('e');
EXECUTE by_type;
SELECT syncsub_redact(1, '{"tags": null}');
EXECUTE by_type;

-- Truncation ends it, and the next untagged event brings it back.
SELECT syncsub_execute('e', '{"type": "T"}');
SELECT syncsub_truncate();
EXECUTE by_type;
SELECT syncsub_execute('e', '{"type": "T"}');
EXECUTE by_type;

-- A transaction's own event counts until it is rolled back, and a later one counts again.
BEGIN;
SELECT syncsub_execute('f', '{"type": "Own"}'), syncsub_execute('f', '{"type": "Own"}');
SELECT count(*) FROM syncsub_dcb_read('[{"types": ["Own"]}]');
ROLLBACK;
SELECT count(*) FROM syncsub_dcb_read('[{"types": ["Own"]}]');
SELECT syncsub_execute('f', '{"type": "Own"}');
SELECT count(*) FROM syncsub_dcb_read('[{"types": ["Own"]}]');

DROP EXTENSION syncsub CASCADE;
