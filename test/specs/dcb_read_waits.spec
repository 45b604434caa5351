# A boundary read waits for an open transaction that appended a match. A match
# that a fixed snapshot cannot see gives 40001.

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
}

teardown
{
	DROP FUNCTION event, query, positions;
	DROP EXTENSION syncsub;
}

session a
step a_begin { BEGIN; }
step a_write { DO $$ BEGIN ASSERT syncsub_dcb_execute(event('A', 'x', 'y')) = 1; END $$; }
step a_stream { DO $$ BEGIN ASSERT syncsub_execute('s', event('A', 'x')) = 1; END $$; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_tag { SELECT positions(query('tags', 'x')); }
step b_type { SELECT positions(query('types', 'A')); }
step b_all { SELECT positions('[]'); }
step b_commit { COMMIT; }

# The match commits: found by tag, by type, by [] and in a stream.
permutation a_begin a_write b_rc b_tag a_commit b_commit
permutation a_begin a_write b_rr b_tag a_commit b_commit
permutation a_begin a_write b_ser b_tag a_commit b_commit
permutation a_begin a_write b_rc b_type a_commit b_commit
permutation a_begin a_write b_rr b_type a_commit b_commit
permutation a_begin a_write b_ser b_type a_commit b_commit
permutation a_begin a_write b_rc b_all a_commit b_commit
permutation a_begin a_write b_rr b_all a_commit b_commit
permutation a_begin a_write b_ser b_all a_commit b_commit
permutation a_begin a_stream b_rc b_tag a_commit b_commit
permutation a_begin a_stream b_rr b_tag a_commit b_commit
permutation a_begin a_stream b_ser b_tag a_commit b_commit

# The match is rolled back.
permutation a_begin a_write b_rc b_tag a_rollback b_commit
permutation a_begin a_write b_rr b_tag a_rollback b_commit
permutation a_begin a_write b_ser b_tag a_rollback b_commit
