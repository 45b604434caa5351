# A retry waits for its open original. One copy is stored, and it is handled, or
# for an import missed, once. A fixed snapshot that cannot see it gives 40001.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (global_position bigint);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.global_position) $$;
	CREATE TABLE batch AS SELECT jsonb_build_array(
		jsonb_build_object('type', 'One', 'id', '1'),
		jsonb_build_object('type', 'Two', 'id', '2')) AS events;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$;
	CREATE VIEW stored AS
		SELECT type,
			(SELECT count(*) FROM seen s WHERE s.global_position = e.global_position) AS handled,
			(SELECT string_agg(reason, ',') FROM syncsub_missed m WHERE m.global_position = e.global_position) AS missed
		FROM syncsub_events e ORDER BY global_position;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen, batch;
}

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step original { DO $$ BEGIN ASSERT syncsub_execute('s', (TABLE batch), 0) = 2; END $$; }
step original_import { DO $$ BEGIN ASSERT syncsub_import(NULL, (TABLE batch)) = 2; END $$; }
step later { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'Later')) = 3; END $$; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step snapshot { DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step retry { SELECT syncsub_execute('s', events, 0) FROM batch; }
step retry_import { SELECT syncsub_import(NULL, events) FROM batch; }
step changed { SELECT syncsub_execute('s', jsonb_set(events, ARRAY['1', 'data'], '1')) FROM batch; }
step b_commit { COMMIT; }
step stored { TABLE stored; }

# The original commits, having moved the stream on: the same answer, or 40001.
permutation a_rc b_rc original retry later a_commit b_commit stored
permutation a_rr b_rr original retry later a_commit b_commit stored
permutation a_ser b_ser original retry later a_commit b_commit stored

# The original rolls back: the retry does the work.
permutation a_rc b_rc original retry a_rollback b_commit stored
permutation a_rr b_rr original retry a_rollback b_commit stored
permutation a_ser b_ser original retry a_rollback b_commit stored

# The original is newer than the retry's snapshot.
permutation b_rc snapshot original retry b_commit stored
permutation b_rr snapshot original retry b_commit stored
permutation b_ser snapshot original retry b_commit stored

# Without a stream, only the ids bring the two together.
permutation a_rc b_rc original_import retry_import a_commit b_commit stored
permutation a_rr b_rr original_import retry_import a_commit b_commit stored
permutation a_ser b_ser original_import retry_import a_commit b_commit stored
permutation a_rc b_rc original_import retry_import a_rollback b_commit stored
permutation a_rr b_rr original_import retry_import a_rollback b_commit stored
permutation a_ser b_ser original_import retry_import a_rollback b_commit stored

# With other data it is no retry.
permutation a_rc b_rc original changed a_commit b_commit stored
permutation a_rr b_rr original changed a_commit b_commit stored
permutation a_ser b_ser original changed a_commit b_commit stored
