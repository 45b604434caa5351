# Writers of an exclusive subscription's types take turns until commit. The
# handler counts the rows before its own, so a lost update shows as a repeat.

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
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_append { DO $$ BEGIN PERFORM syncsub_execute('a', jsonb_build_object('type', 'A')); END $$; }
step a_append_to_b { DO $$ BEGIN ASSERT syncsub_execute('b', jsonb_build_object('type', 'A')) = 1; END $$; }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_append { SELECT syncsub_execute('b', jsonb_build_object('type', 'B')); }
step b_other_type { DO $$ BEGIN ASSERT syncsub_execute('b', jsonb_build_object('type', 'Other')) = 1; END $$; }
step b_commit { COMMIT; }
step stored { SELECT type, earlier FROM syncsub_events LEFT JOIN seen USING (global_position) ORDER BY global_position; }

# b waits, and takes its position after a's last; a fixed snapshot fails.
permutation a_rc b_rc a_append b_append a_append a_commit b_commit stored
permutation a_rr b_rr a_append b_append a_append a_commit b_commit stored
permutation a_ser b_ser a_append b_append a_append a_commit b_commit stored

# A turn that was rolled back does not count.
permutation a_rc b_rc a_append b_append a_rollback b_commit stored
permutation a_rr b_rr a_append b_append a_rollback b_commit stored
permutation a_ser b_ser a_append b_append a_rollback b_commit stored

# A turn that was undone with a savepoint is taken anew.
permutation a_rc b_rc a_savepoint a_append a_undo a_append b_append a_commit b_commit stored
permutation a_rr b_rr a_savepoint a_append a_undo a_append b_append a_commit b_commit stored
permutation a_ser b_ser a_savepoint a_append a_undo a_append b_append a_commit b_commit stored

# Waiting for the turn does not hold the stream against the turn's owner.
permutation a_rc b_rc a_append b_append a_append_to_b a_commit b_commit stored
permutation a_rr b_rr a_append b_append a_append_to_b a_commit b_commit stored
permutation a_ser b_ser a_append b_append a_append_to_b a_commit b_commit stored

# Other types take no turn.
permutation a_rc b_rc a_append b_other_type b_commit a_commit stored
permutation a_rr b_rr a_append b_other_type b_commit a_commit stored
permutation a_ser b_ser a_append b_other_type b_commit a_commit stored
