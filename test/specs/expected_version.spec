# Two transactions expect the same version of a stream.
# Exactly one wins. The loser gets SY001 at READ COMMITTED and 40001 under a
# fixed snapshot, never 23505.

setup
{
	CREATE EXTENSION syncsub;
	CREATE FUNCTION attempt(stream text, events jsonb, expected bigint = NULL) RETURNS text
	LANGUAGE plpgsql AS $$
	BEGIN
		RETURN 'version ' || syncsub_execute(stream, events, expected);
	EXCEPTION WHEN OTHERS THEN
		RETURN 'SQLSTATE ' || SQLSTATE;
	END $$;
	CREATE TABLE seen (stream_id text, stream_version bigint, type text);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.stream_id, e.stream_version, e.type) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$;
	DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'Old')); END $$;
	CREATE VIEW stored AS
		SELECT stream_id, stream_version, type,
			(SELECT count(*) FROM seen s
			 WHERE (s.stream_id, s.stream_version, s.type) = (e.stream_id, e.stream_version, e.type)) AS handled
		FROM syncsub_events e ORDER BY global_position;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen;
	DROP FUNCTION attempt;
}

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_append { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'A'), 1) = 2; END $$; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_snapshot { DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step b_append { SELECT attempt('s', jsonb_build_object('type', 'B'), 1); }
step b_append_next { SELECT attempt('s', jsonb_build_object('type', 'B'), 2); }
step b_commit { COMMIT; }
step stored { TABLE stored; }

# The first commits: the second has waited, and loses.
permutation a_rc b_rc a_append b_append a_commit b_commit stored
permutation a_rr b_rr a_append b_append a_commit b_commit stored
permutation a_ser b_ser a_append b_append a_commit b_commit stored

# The first rolls back: the second wins.
permutation a_rc b_rc a_append b_append a_rollback b_commit stored
permutation a_rr b_rr a_append b_append a_rollback b_commit stored
permutation a_ser b_ser a_append b_append a_rollback b_commit stored

# The first commits after the second's snapshot, and nobody waits.
permutation b_rc b_snapshot a_append b_append b_commit stored
permutation b_rr b_snapshot a_append b_append b_commit stored
permutation b_ser b_snapshot a_append b_append b_commit stored

# An uncommitted version satisfies no expectation: SY001 once it is undone.
permutation a_rc b_rc a_append b_append_next a_rollback b_commit stored
permutation a_rr b_rr a_append b_append_next a_rollback b_commit stored
permutation a_ser b_ser a_append b_append_next a_rollback b_commit stored

# Once committed it does, unless the snapshot cannot see it.
permutation a_rc b_rc a_append b_append_next a_commit b_commit stored
permutation a_rr b_rr a_append b_append_next a_commit b_commit stored
permutation a_ser b_ser a_append b_append_next a_commit b_commit stored
