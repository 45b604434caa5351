# A boundary read waits for an open transaction that appended a match, and for
# no other. A match that a fixed snapshot cannot see gives 40001.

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
step a_write { SELECT syncsub_dcb_execute(event('A', 'x', 'y')); }
step a_stream { SELECT syncsub_execute('s', event('A', 'x')); }
step a_plain { SELECT syncsub_execute('s', jsonb_build_object('type', 'A')); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_snapshot { SELECT 1 AS snapshot; }
step b_tag { SELECT positions(query('tags', 'x')); }
step b_type { SELECT positions(query('types', 'A')); }
step b_all { SELECT positions('[]'); }
step b_other_tags { SELECT positions(query('tags', 'y', 'z')); }
step b_other_type { SELECT positions(query('types', 'Z')); }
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

# No wait for an event with only some of the tags, or of another type.
permutation a_begin a_write b_rc b_other_tags b_other_type b_commit a_commit
permutation a_begin a_write b_rr b_other_tags b_other_type b_commit a_commit
permutation a_begin a_write b_ser b_other_tags b_other_type b_commit a_commit

# Nor for a stream event without tags, which takes no part.
permutation a_begin a_plain b_rc b_type b_all b_commit a_commit
permutation a_begin a_plain b_rr b_type b_all b_commit a_commit
permutation a_begin a_plain b_ser b_type b_all b_commit a_commit

# Committed after the snapshot: only a match matters.
permutation b_rc b_snapshot a_write b_other_tags b_tag b_commit
permutation b_rr b_snapshot a_write b_other_tags b_tag b_commit
permutation b_ser b_snapshot a_write b_other_tags b_tag b_commit
