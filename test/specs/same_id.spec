# Two transactions use one event id in different streams. The second waits for
# the first and gets SY002 if that commits, never 23505.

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
step a_append { DO $$ BEGIN ASSERT syncsub_execute('a', jsonb_build_object('type', 'A', 'id', 'x')) = 1; END $$; }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_snapshot { DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step b_append { SELECT attempt('b', jsonb_build_object('type', 'B', 'id', 'x')); }
step b_other_source { SELECT attempt('b', jsonb_build_object('type', 'B', 'id', 'x', 'source', 'other')); }
step b_commit { COMMIT; }
step stored { TABLE stored; }

# The first commits: SY002.
permutation a_rc b_rc a_append b_append a_commit b_commit stored
permutation a_rr b_rr a_append b_append a_commit b_commit stored
permutation a_ser b_ser a_append b_append a_commit b_commit stored

# The first rolls back, whole or to a savepoint: the id is free.
permutation a_rc b_rc a_append b_append a_rollback b_commit stored
permutation a_rr b_rr a_append b_append a_rollback b_commit stored
permutation a_ser b_ser a_append b_append a_rollback b_commit stored
permutation a_rc b_rc a_savepoint a_append b_append a_undo b_commit a_commit stored
permutation a_rr b_rr a_savepoint a_append b_append a_undo b_commit a_commit stored
permutation a_ser b_ser a_savepoint a_append b_append a_undo b_commit a_commit stored

# An id counts even when the snapshot cannot see it.
permutation b_rc b_snapshot a_append b_append b_commit stored
permutation b_rr b_snapshot a_append b_append b_commit stored
permutation b_ser b_snapshot a_append b_append b_commit stored

# The same id from another source is another event: no wait.
permutation a_rc b_rc a_append b_other_source b_commit a_commit stored
permutation a_rr b_rr a_append b_other_source b_commit a_commit stored
permutation a_ser b_ser a_append b_other_source b_commit a_commit stored
