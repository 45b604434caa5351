# Truncating waits for open writers and holds new ones, whatever the snapshot.
# The stream starts with two events.

setup
{
	CREATE EXTENSION syncsub;
	CREATE FUNCTION attempt(call text) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		result text;
	BEGIN
		EXECUTE 'SELECT ' || call INTO result;
		RETURN result;
	EXCEPTION WHEN OTHERS THEN
		RETURN 'SQLSTATE ' || SQLSTATE;
	END $$;
	CREATE FUNCTION event() RETURNS jsonb RETURN jsonb_build_object('type', 'T');
	DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_array(event(), event())); END $$;
}

teardown
{
	DROP FUNCTION attempt, event;
	DROP EXTENSION syncsub;
}

session e
step e_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step e_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step e_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step e_truncate { DO $$ BEGIN PERFORM syncsub_truncate(); END $$; }
step e_commit { COMMIT; }

session w
step w_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step w_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step w_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step w_append { SELECT attempt($$syncsub_execute('s', event())$$); }
step w_commit { COMMIT; }

session r
step versions { SELECT ARRAY(SELECT stream_version FROM syncsub_read('s')); }

# The writer comes first.
permutation w_rc w_append e_rc e_truncate w_append w_commit e_commit versions
permutation w_rc w_append e_rr e_truncate w_commit e_commit versions
permutation w_rc w_append e_ser e_truncate w_commit e_commit versions

# The truncation comes first.
permutation e_rc e_truncate w_rc w_append e_commit w_commit versions
permutation e_rc e_truncate w_rr w_append e_commit w_commit versions
permutation e_rc e_truncate w_ser w_append e_commit w_commit versions
