# Rows that are inserted through SQL hold the head back until they commit, so
# neither the feed nor the worker passes over them.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen AS SELECT ARRAY[]::bigint[] AS positions;
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql AS 'UPDATE seen SET positions = positions || e.global_position';
	CREATE PROCEDURE load(n bigint) LANGUAGE sql AS $$
		INSERT INTO syncsub_events VALUES (n, 'loaded-' || n, 1, 'A', NULL, NULL, ARRAY[]::text[], n, 'dump', NULL, now(), now())
	$$;
	DO $$ BEGIN PERFORM syncsub_subscribe('p', 'note', mode => 'async'); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen;
	DROP PROCEDURE load;
}

session loader
step load_5 { BEGIN; CALL load(5); }
step load_3 { CALL load(3); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session writer
step write { DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'A')); END $$; }

session reader
step feed { SELECT syncsub_head(), ARRAY(SELECT global_position FROM syncsub_read_all()) AS feed; }
step delivered { DO $$ BEGIN ASSERT syncsub_wait('p', timeout => '30s'); END $$; SELECT *, ARRAY(SELECT global_position FROM syncsub_missed ORDER BY 1) AS imported FROM seen; }

# A later write is held back with them, and they may come in any order.
permutation write load_5 write feed load_3 feed commit feed delivered
permutation write load_5 write feed rollback feed delivered
