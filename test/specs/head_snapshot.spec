# A query of the table up to syncsub_head() misses no event, even if a writer
# commits between the query's snapshot and the call.

setup
{
	CREATE EXTENSION syncsub;
	CREATE PROCEDURE write(stream_id text) LANGUAGE sql AS $$ SELECT syncsub_execute(stream_id, jsonb_build_object('type', 'A')) $$;
	CREATE VIEW up_to_head AS
		WITH h AS MATERIALIZED (SELECT syncsub_head() AS head FROM pg_advisory_xact_lock_shared(1))
		SELECT head, ARRAY(SELECT global_position FROM syncsub_events WHERE global_position <= head ORDER BY 1) AS events FROM h;
	CALL write('old');
}

teardown
{
	DROP VIEW up_to_head;
	DROP PROCEDURE write;
	DROP EXTENSION syncsub;
}

session reader
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step head { SELECT syncsub_head(); }
step query { TABLE up_to_head; }
step commit { COMMIT; }

session slow
step slow_write { BEGIN; CALL write('slow'); }
step slow_commit { COMMIT; }
step slow_rollback { ROLLBACK; }

session quick
step write { CALL write('quick'); }

# The gate holds the query between its snapshot and its call.
session gate
step close { BEGIN; DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$; }
step open { COMMIT; }

# The head stays below an event that the statement cannot see, whether its writer
# was open at the snapshot or began later. The next statement gets further.
permutation slow_write write close query slow_commit open query
permutation query close query write open query

# A rollback leaves nothing to miss.
permutation slow_write write close query slow_rollback open

# Under a fixed snapshot that holds for the whole transaction.
permutation slow_write write rr slow_commit head query commit query
permutation slow_write write ser slow_commit head query commit query
permutation rr write head head query commit query
permutation ser write head head query commit query
