# No race between writers and queries hides an untagged event: once one has
# committed, a query by its type alone fails with 55000.

setup
{
	CREATE EXTENSION syncsub;
	CREATE PROCEDURE write(stream_id text) LANGUAGE sql AS $$ SELECT syncsub_execute(stream_id, jsonb_build_object('type', 'T')) $$;
	CREATE FUNCTION by_type() RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM syncsub_dcb_read(jsonb_build_array(jsonb_build_object('types', ARRAY['T'])));
		RETURN 'accepted';
	EXCEPTION WHEN OTHERS THEN
		RETURN 'SQLSTATE ' || SQLSTATE;
	END $$;
}

teardown
{
	DROP ROUTINE write, by_type;
	DROP EXTENSION syncsub;
}

# After its second write, session a remembers that the type has untagged events.
session a
step a_remember { BEGIN; CALL write('old'); COMMIT; CALL write('old'); }
step a_begin { BEGIN; }
step a_write { CALL write('a'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin { BEGIN; }
step b_write { CALL write('b'); }
step b_commit { COMMIT; }

session q
step erase { DO $$ BEGIN ASSERT syncsub_delete_stream('old') = 2; END $$; }
step q_begin { BEGIN; }
step query { SELECT by_type(); }
step q_commit { COMMIT; }
step q_rollback { ROLLBACK; }

# The first two writers of a type do not wait for each other, nor rely on each other.
permutation a_begin a_write b_begin b_write query a_rollback b_commit query
permutation a_begin a_write b_begin b_write b_commit a_commit query

# A query finds the type clear. A session that remembered it brings the refusal back.
permutation a_remember erase query a_write query

# It does so without waiting while the query's transaction is open, however that ends.
permutation a_remember erase q_begin query a_write q_commit query
permutation a_remember erase q_begin query a_write q_rollback query

# A query that clears the type does not lose a writer that is already open.
permutation a_remember erase a_begin a_write query a_commit query
permutation a_remember erase a_begin a_write query query a_commit query
permutation a_remember erase a_begin a_write q_begin query a_commit q_commit query
permutation a_remember erase a_begin a_write q_begin query query q_commit a_commit query
permutation a_remember erase a_begin a_write query a_rollback query
