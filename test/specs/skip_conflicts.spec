# on_error => 'skip' does not swallow a deadlock or a serialization failure: the
# write fails, for the client to try again, and leaves no miss.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (global_position bigint);
	CREATE TABLE shared AS SELECT 0 AS n;
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ UPDATE shared SET n = n + 1; INSERT INTO seen VALUES (e.global_position) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note', on_error => 'skip'); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen, shared;
}

# The timeouts make the writer the one that finds the deadlock.
session writer
setup { SET deadlock_timeout = '10ms'; }
step writer_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step writer_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step writer_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step writer_lock { LOCK seen IN SHARE MODE; }
step snapshot { SELECT 1 AS snapshot; }
step append { SELECT syncsub_execute('s', jsonb_build_object('type', 'T')); }
step writer_commit { COMMIT; }
step stored
{
	SELECT type,
		(SELECT count(*) FROM seen s WHERE s.global_position = e.global_position) AS handled,
		(SELECT string_agg(reason, ',') FROM syncsub_missed m WHERE m.global_position = e.global_position) AS missed
	FROM syncsub_events e ORDER BY global_position;
}

session other
setup { SET deadlock_timeout = '100s'; }
step other_begin { BEGIN; }
step other_update { UPDATE shared SET n = n + 1; }
step other_lock { LOCK seen; }
step other_commit { COMMIT; }

# The handler deadlocks.
permutation writer_rc other_begin writer_lock other_update other_lock(append) append(*) other_commit writer_commit stored
permutation writer_rr other_begin writer_lock other_update other_lock(append) append(*) other_commit writer_commit stored
permutation writer_ser other_begin writer_lock other_update other_lock(append) append(*) other_commit writer_commit stored

# The handler updates a row that changed since the snapshot.
permutation writer_rc snapshot other_update append writer_commit stored
permutation writer_rr snapshot other_update append writer_commit stored
permutation writer_ser snapshot other_update append writer_commit stored
