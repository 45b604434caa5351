-- A reader of a rare type does not scan the same events again, and misses none for that.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION rare(after bigint, max_count bigint = 10) RETURNS bigint[] LANGUAGE sql AS $$
  SELECT ARRAY(SELECT global_position FROM syncsub_read_all(after, max_count, '{Rare}'))
$$;
CREATE FUNCTION rows_read() RETURNS bigint LANGUAGE sql AS $$ SELECT pg_stat_get_xact_tuples_returned('syncsub_events_pkey'::regclass) $$;
SELECT syncsub_execute('a', '{"type": "Rare"}');
SELECT count(syncsub_execute('b', '{"type": "Common"}')) FROM generate_series(1, 1000);

BEGIN;
SELECT rare(0), rare(1);
SELECT rows_read() AS before \gset
SELECT count(*) FROM generate_series(1, 50) WHERE rare(1) = '{}';
SELECT rows_read() - :before < 5000;
COMMIT;

SELECT syncsub_execute('c', '[{"type": "Rare"}, {"type": "Common"}, {"type": "Rare"}]');
SELECT rare(0), rare(1, 1), rare(500), rare(1002), rare(1004);
SELECT count(*) FROM syncsub_read_all(1, 10, '{Common}');

-- Events whose erasure is rolled back are found again.
BEGIN;
SELECT syncsub_delete_stream('c');
SELECT rare(1);
ROLLBACK;
SELECT rare(1);

-- So are those of a new store.
DROP EXTENSION syncsub;
CREATE EXTENSION syncsub;
SELECT count(syncsub_execute('a', '{"type": "Rare"}')) FROM generate_series(1, 3);
SELECT syncsub_head(), rare(1);

DROP EXTENSION syncsub;
DROP FUNCTION rare, rows_read;
