# A batch waits for an open transaction that has used its last id in another
# stream. The batch is then stored once, or not at all with SY002.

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
step a_append_to_b { DO $$ BEGIN ASSERT syncsub_execute('b', jsonb_build_object('type', 'A')) = 1; END $$; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_batch
{
	SELECT attempt('b', jsonb_build_array(
		jsonb_build_object('type', 'B1', 'id', 'w'),
		jsonb_build_object('type', 'B2'),
		jsonb_build_object('type', 'B3', 'id', 'x')));
}
step b_commit { COMMIT; }
step stored { TABLE stored; }

# The owner of the id rolls back, then commits.
permutation a_rc b_rc a_append b_batch a_rollback b_commit stored
permutation a_rr b_rr a_append b_batch a_rollback b_commit stored
permutation a_ser b_ser a_append b_batch a_rollback b_commit stored
permutation a_rc b_rc a_append b_batch a_commit b_commit stored
permutation a_rr b_rr a_append b_batch a_commit b_commit stored
permutation a_ser b_ser a_append b_batch a_commit b_commit stored

# Waiting for an id does not hold the stream against the owner of the id.
permutation a_rc b_rc a_append b_batch a_append_to_b a_commit b_commit stored
