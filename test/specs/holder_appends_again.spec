# A transaction that has appended to a stream can append to it again while
# others wait for that stream: a waiter holds nothing that the holder needs.

setup
{
	CREATE EXTENSION syncsub;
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
}

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_append { DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'A')); END $$; }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_commit { COMMIT; }

session b
step b_begin { BEGIN; }
step b_append { SELECT syncsub_execute('s', jsonb_build_object('type', 'B')); }
step b_commit { COMMIT; }

session c
step c_append { SELECT syncsub_execute('s', jsonb_build_object('type', 'C')); }
step stored { TABLE stored; }

# Two wait, and both come after all of the holder's events.
permutation a_rc b_begin a_append b_append c_append a_append a_commit b_commit stored
permutation a_rr b_begin a_append b_append c_append a_append a_commit b_commit stored
permutation a_ser b_begin a_append b_append c_append a_append a_commit b_commit stored

# The holder undoes its second append and still has the stream.
permutation a_rc a_append a_savepoint a_append b_append a_undo a_append a_commit stored
permutation a_rr a_append a_savepoint a_append b_append a_undo a_append a_commit stored
permutation a_ser a_append a_savepoint a_append b_append a_undo a_append a_commit stored

# The next holder can append again too, ahead of the remaining waiter.
permutation a_rc b_begin a_append b_append c_append a_commit b_append b_commit stored
permutation a_rr b_begin a_append b_append c_append a_commit b_append b_commit stored
permutation a_ser b_begin a_append b_append c_append a_commit b_append b_commit stored
