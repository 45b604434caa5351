# Transactions that write two streams in opposite orders deadlock, as they would
# over rows: one gets 40P01 and rolls back whole, and the other goes on.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (stream_id text, stream_version bigint, type text);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.stream_id, e.stream_version, e.type) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen;
}

# The timeouts make b the one that finds the deadlock.
session a
setup { SET deadlock_timeout = '100s'; }
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_first { SELECT syncsub_execute('first', jsonb_build_object('type', 'A')); }
step a_second { SELECT syncsub_execute('second', jsonb_build_object('type', 'A')); }
step a_commit { COMMIT; }

session b
setup { SET deadlock_timeout = '10ms'; }
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_second { SELECT syncsub_execute('second', jsonb_build_object('type', 'B')); }
step b_first { SELECT syncsub_execute('first', jsonb_build_object('type', 'B')); }
step b_commit { COMMIT; }
step stored
{
	SELECT stream_id, stream_version, type,
		(SELECT count(*) FROM seen s
		 WHERE (s.stream_id, s.stream_version, s.type) = (e.stream_id, e.stream_version, e.type)) AS handled
	FROM syncsub_events e ORDER BY global_position;
}

# The markers fix the order of the report, whichever session wakes first.
permutation a_rc b_rc a_first b_second a_second(b_first) b_first(*) a_commit b_commit stored
permutation a_rr b_rr a_first b_second a_second(b_first) b_first(*) a_commit b_commit stored
permutation a_ser b_ser a_first b_second a_second(b_first) b_first(*) a_commit b_commit stored
