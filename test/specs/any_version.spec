# Without an expected version, racing writers all succeed in turn at READ
# COMMITTED. Under a fixed snapshot, a stream that has moved gives 40001.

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
step a_append { DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'A')); END $$; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_snapshot { DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step b_append { SELECT attempt('s', jsonb_build_object('type', 'B')); }
step b_commit { COMMIT; }
step stored { TABLE stored; }

session c
step c_begin { BEGIN; }
step c_append { DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'C')); END $$; }
step c_commit { COMMIT; }

# On a new stream, then on one that exists.
permutation a_rc b_rc a_append b_append a_commit b_commit stored
permutation a_rr b_rr a_append b_append a_commit b_commit stored
permutation a_ser b_ser a_append b_append a_commit b_commit stored
permutation c_append a_rc b_rc a_append b_append a_commit b_commit stored
permutation c_append a_rr b_rr a_append b_append a_commit b_commit stored
permutation c_append a_ser b_ser a_append b_append a_commit b_commit stored

# A rollback leaves no gap in the versions.
permutation a_rc b_rc a_append b_append a_rollback b_commit stored
permutation a_rr b_rr a_append b_append a_rollback b_commit stored
permutation a_ser b_ser a_append b_append a_rollback b_commit stored

# The stream moves after the snapshot; a new transaction then succeeds.
permutation b_rc b_snapshot a_append b_append b_commit b_rc b_append b_commit stored
permutation b_rr b_snapshot a_append b_append b_commit b_rr b_append b_commit stored
permutation b_ser b_snapshot a_append b_append b_commit b_ser b_append b_commit stored

# Waiters are served in the order of their arrival.
permutation a_rc b_rc c_begin a_append b_append c_append a_rollback b_commit c_commit stored
permutation a_rr b_rr c_begin a_append b_append c_append a_rollback b_commit c_commit stored
permutation a_ser b_ser c_begin a_append b_append c_append a_rollback b_commit c_commit stored
