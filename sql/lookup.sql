-- Finding events by their id.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION find(id text, source text = NULL) RETURNS text[] LANGUAGE sql AS $$
  SELECT ARRAY(SELECT type FROM syncsub_lookup(id, source) ORDER BY global_position)
$$;
SELECT find('1'), find('00000000-0000-7000-8000-000000000000');

-- A given id, from one source or from any.
SELECT syncsub_execute('a', '[{"type": "Plain", "id": "1"}, {"type": "Till", "id": "1", "source": "till"}, {"type": "Longer", "id": "10"}]');
SELECT syncsub_dcb_execute('{"type": "Streamless", "id": "1", "source": "web"}') > 0;
SELECT find('1'), find('1', 'syncsub'), find('1', 'till'), find('1', 'til'), find('2');

-- A generated one matches only as it is spelled. Another source may use it too.
SELECT syncsub_execute('b', '[{"type": "Generated"}, {"type": "Sourced", "source": "till"}]');
SELECT id AS generated FROM syncsub_events WHERE type = 'Generated' \gset
SELECT find(:'generated'), find(:'generated', 'syncsub'), find(:'generated', 'till'), find(upper(:'generated')), find(left(:'generated', 35));
SELECT syncsub_import('c', jsonb_build_object('type', 'Copy', 'id', :'generated'::text, 'source', 'elsewhere'));
SELECT find(:'generated'), find(:'generated', 'elsewhere');

-- Every event is found once, with all its columns.
SELECT count(*), bool_and(ARRAY(SELECT found FROM syncsub_lookup(e.id, e.source) found) = ARRAY[e]) FROM syncsub_read_all() e;

SELECT find(NULL);
SELECT find('');
SELECT find('1', '');

-- The data has today's shape.
CREATE FUNCTION to_cents(data jsonb) RETURNS jsonb IMMUTABLE RETURN jsonb_build_object('cents', (data->'euros')::int * 100);
SELECT syncsub_execute('d', '[{"type": "Paid", "data": {"euros": 1}}, {"type": "Paid", "data": {"euros": 2}, "id": "paid"}]');
SELECT syncsub_define('Paid', '$.cents > 0', 'to_cents');
SELECT e.data, found.data FROM syncsub_events e, syncsub_lookup(e.id) found WHERE e.type = 'Paid' ORDER BY e.global_position;

-- It reads with its statement's snapshot.
BEGIN;
SELECT version, (SELECT count(*) FROM syncsub_lookup('new') WHERE version > 0) FROM syncsub_execute('e', '{"type": "New", "id": "new"}') version;
SELECT find('new');
ROLLBACK;
SELECT find('new');

-- A redacted event is found once, and a deleted one no more.
SELECT syncsub_redact(global_position, '{"data": "erased"}') FROM syncsub_events WHERE type IN ('Generated', 'Longer');
SELECT type, data FROM syncsub_lookup(:'generated', 'syncsub') UNION ALL SELECT type, data FROM syncsub_lookup('10');
SELECT syncsub_delete_stream('a'), syncsub_delete_stream('b');
SELECT find('1'), find(:'generated');

DROP EXTENSION syncsub CASCADE;
DROP FUNCTION find, to_cents;
