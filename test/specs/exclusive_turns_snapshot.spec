# Under a fixed snapshot, a writer of an exclusive subscription's types fails if
# another has finished a turn since the snapshot. The handler counts the rows
# before its own, so a lost update shows as a repeat.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (global_position bigint, earlier bigint);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen SELECT e.global_position, count(*) FROM seen $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note', ARRAY['A', 'B'], exclusive => true); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen;
}

session a
step a_append { DO $$ BEGIN PERFORM syncsub_execute('a', jsonb_build_object('type', 'A')); END $$; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_snapshot { DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step b_append { SELECT syncsub_execute('b', jsonb_build_object('type', 'B')); }
step b_commit { COMMIT; }
step stored { SELECT type, earlier FROM syncsub_events LEFT JOIN seen USING (global_position) ORDER BY global_position; }

# The turn is the first ever, then a later one.
permutation b_rc b_snapshot a_append b_append b_commit stored
permutation b_rr b_snapshot a_append b_append b_commit stored
permutation b_ser b_snapshot a_append b_append b_commit stored
permutation a_append b_rc b_snapshot a_append b_append b_commit stored
permutation a_append b_rr b_snapshot a_append b_append b_commit stored
permutation a_append b_ser b_snapshot a_append b_append b_commit stored
