# Erasing against appends to the same stream, which starts with two events.
# Whoever comes second waits, and the stream never has a gap.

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
step e_delete { SELECT attempt($$syncsub_delete_stream('s')$$); }
step e_redact { DO $$ BEGIN ASSERT syncsub_redact(2, jsonb_build_object('data', 0)); END $$; }
step e_redact_first { DO $$ BEGIN ASSERT syncsub_redact(1, jsonb_build_object('data', 0)); END $$; }
step e_commit { COMMIT; }
step e_rollback { ROLLBACK; }

session w
step w_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step w_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step w_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step w_append { SELECT attempt($$syncsub_execute('s', event())$$); }
step w_expect { SELECT attempt($$syncsub_execute('s', event(), 2)$$); }
step w_delete { SELECT attempt($$syncsub_delete_stream('s')$$); }
step w_commit { COMMIT; }

session r
step versions { SELECT ARRAY(SELECT stream_version FROM syncsub_read('s')); }

# An append behind a deletion starts the stream again, unless it counted on the
# old one by its version or its snapshot.
permutation e_rc e_delete w_rc w_append e_commit w_commit versions
permutation e_rc e_delete w_rc w_expect e_commit w_commit versions
permutation e_rc e_delete w_rr w_append e_commit w_commit versions
permutation e_rc e_delete w_ser w_append e_commit w_commit versions
permutation e_rc e_delete w_rr w_expect e_rollback w_commit versions

# A deletion behind an append takes that event too, or fails whole.
permutation w_rc w_append e_rc e_delete w_commit e_commit versions
permutation w_rc w_append e_rr e_delete w_commit e_commit versions
permutation w_rc w_append e_ser e_delete w_commit e_commit versions

# Redacting the last event does not move the stream.
permutation e_rc e_redact w_rc w_expect e_commit w_commit versions
permutation e_rr e_redact w_rr w_expect e_commit w_commit versions
permutation e_ser e_redact w_ser w_expect e_commit w_commit versions
permutation w_rc w_append e_rc e_redact w_commit e_commit versions

# A deletion that waits for a redaction does not keep it from going on.
permutation e_rc e_redact_first w_rc w_delete e_redact_first e_commit w_commit versions
