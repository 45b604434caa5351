# A boundary read does not wait unless a match is still open. A committed match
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
step a_plain { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'A')) = 1; END $$; }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_snapshot { DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step b_tag { SELECT positions(query('tags', 'x')); }
step b_type { SELECT positions(query('types', 'A')); }
step b_all { SELECT positions('[]'); }
step b_other_tags { SELECT positions(query('tags', 'y', 'z')); }
step b_other_type { SELECT positions(query('types', 'Z')); }
step b_commit { COMMIT; }

# An open event with only some of the tags, or of another type, is no match.
permutation a_begin a_write b_rc b_other_tags b_other_type b_commit a_commit
permutation a_begin a_write b_rr b_other_tags b_other_type b_commit a_commit
permutation a_begin a_write b_ser b_other_tags b_other_type b_commit a_commit

# Nor is a stream event without tags, which takes no part.
permutation a_begin a_plain b_rc b_type b_all b_commit a_commit
permutation a_begin a_plain b_rr b_type b_all b_commit a_commit
permutation a_begin a_plain b_ser b_type b_all b_commit a_commit

# Committed after the snapshot: only a match matters.
permutation b_rc b_snapshot a_write b_other_tags b_tag b_commit
permutation b_rr b_snapshot a_write b_other_tags b_tag b_commit
permutation b_ser b_snapshot a_write b_other_tags b_tag b_commit
