# Writers of different streams neither wait for nor fail each other. That holds
# at SERIALIZABLE too, though the streams are neighbours in every index.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (stream_id text, stream_version bigint, type text);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.stream_id, e.stream_version, e.type) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$;
	DO $$ BEGIN PERFORM syncsub_execute('old-a', jsonb_build_object('type', 'Old')); END $$;
	DO $$ BEGIN PERFORM syncsub_execute('old-b', jsonb_build_object('type', 'Old')); END $$;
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
}

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_new { DO $$ BEGIN ASSERT syncsub_execute('new-a', jsonb_build_object('type', 'A'), 0) = 1; END $$; }
step a_old { DO $$ BEGIN ASSERT syncsub_execute('old-a', jsonb_build_object('type', 'A'), 1) = 2; END $$; }
step a_with_id { DO $$ BEGIN ASSERT syncsub_execute('old-a', jsonb_build_object('type', 'A', 'id', 'id-a')) = 3; END $$; }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_new { DO $$ BEGIN ASSERT syncsub_execute('new-b', jsonb_build_object('type', 'B'), 0) = 1; END $$; }
step b_old { DO $$ BEGIN ASSERT syncsub_execute('old-b', jsonb_build_object('type', 'B'), 1) = 2; END $$; }
step b_with_id { DO $$ BEGIN ASSERT syncsub_execute('old-b', jsonb_build_object('type', 'B', 'id', 'id-b')) = 3; END $$; }
step b_commit { COMMIT; }
step stored { TABLE stored; }

# Both are open throughout.
permutation a_rc b_rc a_new b_new b_old a_old a_with_id b_with_id a_commit b_commit stored
permutation a_rr b_rr a_new b_new b_old a_old a_with_id b_with_id a_commit b_commit stored
permutation a_ser b_ser a_new b_new b_old a_old a_with_id b_with_id a_commit b_commit stored

# One commits after the other's snapshot.
permutation a_rc b_rc a_new b_new b_old b_with_id b_commit a_old a_with_id a_commit stored
permutation a_rr b_rr a_new b_new b_old b_with_id b_commit a_old a_with_id a_commit stored
permutation a_ser b_ser a_new b_new b_old b_with_id b_commit a_old a_with_id a_commit stored
