# Two transactions subscribe under one id. The second waits, then gets 42710
# or, with replace, takes over; never 23505.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (stream_id text, stream_version bigint, type text);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.stream_id, e.stream_version, e.type) $$;
	CREATE FUNCTION attempt(replacing boolean) RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM syncsub_subscribe('notes', 'note', ARRAY['B'], replace => replacing);
		RETURN 'subscribed';
	EXCEPTION WHEN OTHERS THEN
		RETURN 'SQLSTATE ' || SQLSTATE;
	END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP FUNCTION attempt;
	DROP TABLE seen;
}

session a
step a_begin { BEGIN; }
step a_subscribe { SELECT syncsub_subscribe('notes', 'note', ARRAY['A']); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { SET client_min_messages = error; }
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_subscribe { SELECT attempt(replacing => false); }
step b_replace { SELECT attempt(replacing => true); }
step b_commit { COMMIT; }
step listed { SELECT id, types FROM syncsub_subscriptions; }

# The id is taken, freed by a rollback, or replaced.
permutation a_begin a_subscribe b_subscribe a_commit listed
permutation a_begin a_subscribe b_subscribe a_rollback listed
permutation a_begin a_subscribe b_replace a_commit listed

# Only READ COMMITTED may subscribe (else 55000): under a fixed snapshot a
# backfill would miss the writers that the call waited for.
permutation b_rc b_subscribe b_commit listed
permutation b_rr b_subscribe b_commit listed
permutation b_ser b_subscribe b_commit listed
