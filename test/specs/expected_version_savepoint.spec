# Two transactions expect the same version, and the first appends in a
# savepoint. Each race runs on a new stream, then on one that exists.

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
step a_append { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'A'), 0) = 1; END $$; }
step a_append_next { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'A'), 1) = 2; END $$; }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_release { RELEASE s; }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_append { SELECT attempt('s', jsonb_build_object('type', 'B'), 0); }
step b_append_next { SELECT attempt('s', jsonb_build_object('type', 'B'), 1); }
step b_commit { COMMIT; }
step stored { TABLE stored; }

session c
step existing { DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'Old')); END $$; }

# A rollback to a savepoint frees the stream at once, before the commit.
permutation a_rc b_rc a_savepoint a_append b_append a_undo b_commit a_commit stored
permutation a_rr b_rr a_savepoint a_append b_append a_undo b_commit a_commit stored
permutation a_ser b_ser a_savepoint a_append b_append a_undo b_commit a_commit stored
permutation existing a_rc b_rc a_savepoint a_append_next b_append_next a_undo b_commit a_commit stored
permutation existing a_rr b_rr a_savepoint a_append_next b_append_next a_undo b_commit a_commit stored
permutation existing a_ser b_ser a_savepoint a_append_next b_append_next a_undo b_commit a_commit stored

# Releasing the savepoint does not.
permutation a_rc b_rc a_savepoint a_append b_append a_release a_commit b_commit stored
permutation a_rr b_rr a_savepoint a_append b_append a_release a_commit b_commit stored
permutation a_ser b_ser a_savepoint a_append b_append a_release a_commit b_commit stored
permutation existing a_rc b_rc a_savepoint a_append_next b_append_next a_release a_commit b_commit stored
permutation existing a_rr b_rr a_savepoint a_append_next b_append_next a_release a_commit b_commit stored
permutation existing a_ser b_ser a_savepoint a_append_next b_append_next a_release a_commit b_commit stored
