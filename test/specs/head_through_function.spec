# syncsub_head() also suits a statement that reads the events through a stable
# function, which has the statement's snapshot but opens the table only later.

setup
{
	CREATE EXTENSION syncsub;
	CREATE FUNCTION count_up_to(head bigint) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
	BEGIN
		RETURN (SELECT count(*) FROM syncsub_events WHERE global_position <= head);
	END $$;
	CREATE VIEW gated_head AS SELECT syncsub_head() AS head FROM pg_advisory_xact_lock_shared(1);
}

teardown
{
	DROP VIEW gated_head;
	DROP FUNCTION count_up_to;
	DROP EXTENSION syncsub;
}

session reader
step own_function { SELECT count_up_to(head) = head AS complete FROM gated_head; }
step read_stream { SELECT (SELECT count(*) FROM syncsub_read('s') WHERE global_position <= head) = head AS complete FROM gated_head; }

# The writer holds the query between its snapshot and its call.
session writer
step write { BEGIN; DO $$ BEGIN PERFORM pg_advisory_xact_lock(1), syncsub_execute('s', jsonb_build_object('type', 'A')); END $$; }
step commit { COMMIT; }

permutation write own_function commit
permutation write read_stream commit
