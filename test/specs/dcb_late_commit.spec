# Position 1 commits after position 2. A read that returned only 2 would let a
# condition "nothing after 2" pass without the reader ever having seen 1.

setup
{
	CREATE EXTENSION syncsub;
	CREATE FUNCTION event(type text, VARIADIC tags text[]) RETURNS jsonb
		RETURN jsonb_build_object('type', type, 'tags', tags);
	CREATE FUNCTION query(key text, VARIADIC names text[]) RETURNS jsonb
		RETURN jsonb_build_array(jsonb_build_object(key, names));
	CREATE FUNCTION positions(query jsonb) RETURNS text
	LANGUAGE plpgsql AS $$
	BEGIN
		RETURN ARRAY(SELECT global_position FROM syncsub_dcb_read(query));
	EXCEPTION WHEN OTHERS THEN
		RETURN 'SQLSTATE ' || SQLSTATE;
	END $$;
	CREATE FUNCTION attempt(query jsonb, after bigint = 0) RETURNS text
	LANGUAGE plpgsql AS $$
	BEGIN
		RETURN 'position ' || syncsub_dcb_execute(event('B', 'x'), query, after);
	EXCEPTION WHEN OTHERS THEN
		RETURN 'SQLSTATE ' || SQLSTATE;
	END $$;
}

teardown
{
	DROP FUNCTION event, query, positions, attempt;
	DROP EXTENSION syncsub;
}

session a
step a_begin { BEGIN; }
step a_write { SELECT syncsub_dcb_execute(event('A', 'x', 'y')); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read { SELECT positions(query('tags', 'x')); }
step b_append { SELECT attempt(query('tags', 'x'), 2); }
step b_commit { COMMIT; }

session c
step c_write { SELECT syncsub_dcb_execute(event('C', 'x')); }

# The read returns both or fails; a later transaction sees both and appends.
permutation a_begin a_write c_write b_rc b_read a_commit b_commit b_rc b_read b_append b_commit
permutation a_begin a_write c_write b_rr b_read a_commit b_commit b_rr b_read b_append b_commit
permutation a_begin a_write c_write b_ser b_read a_commit b_commit b_ser b_read b_append b_commit

# After a rollback, 2 alone is the whole history.
permutation a_begin a_write c_write b_rc b_read a_rollback b_append b_commit
permutation a_begin a_write c_write b_rr b_read a_rollback b_append b_commit
permutation a_begin a_write c_write b_ser b_read a_rollback b_append b_commit

# A waiting read holds up no writer, and the condition catches that write.
permutation a_begin a_write c_write b_rc b_read c_write a_rollback b_commit b_rc b_append b_commit
permutation a_begin a_write c_write b_rr b_read c_write a_rollback b_commit b_rr b_append b_commit
permutation a_begin a_write c_write b_ser b_read c_write a_rollback b_commit b_ser b_append b_commit
