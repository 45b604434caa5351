# Erasure against open receives and acks. Work on the old data commits before the
# erasure does, or not at all.

setup
{
	CREATE EXTENSION syncsub;
	DO $$ BEGIN
		PERFORM syncsub_subscribe('p', NULL, mode => 'pull');
		PERFORM syncsub_execute(lower(left(name, 1)), jsonb_build_object('type', name, 'data', name))
		FROM unnest(ARRAY['A1', 'B1', 'A2']) AS name;
	END $$;

	-- Each session keeps its last receipt in a setting, and shows an event as its data and attempt.
	CREATE FUNCTION take(max_count int = 100, lease interval = '1h') RETURNS text LANGUAGE sql AS $$
		SELECT coalesce(string_agg(format('%s#%s', data->>0, attempt), ' '), 'nothing')
		FROM syncsub_receive('p', max_count, lease) WHERE set_config('my.receipt', receipt, false) IS NOT NULL
	$$;
	CREATE FUNCTION receipt() RETURNS text RETURN current_setting('my.receipt');

	-- The error's message has the receipt, which is random.
	CREATE FUNCTION ack(up_to bigint = NULL) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
		PERFORM syncsub_ack(receipt(), up_to);
		RETURN 'done';
	EXCEPTION WHEN SQLSTATE 'SY005' OR serialization_failure THEN
		RETURN SQLSTATE;
	END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP FUNCTION take, receipt, ack;
}

session c
step c_begin { BEGIN; }
step c_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step take { SELECT take(); }
step ack { SELECT ack(); }
step c_commit { COMMIT; }

session e
step e_begin { BEGIN; }
step redact { SELECT syncsub_redact(1, jsonb_build_object('data', 'erased')); }
step delete { SELECT syncsub_delete_stream('a'); }
step e_commit { COMMIT; }
step e_rollback { ROLLBACK; }

# An erasure waits for an open receive, and then revokes its lease.
permutation c_begin take redact c_commit ack take take
permutation c_begin take delete c_commit ack take take

# It waits for an open ack.
permutation take c_begin ack redact c_commit take take

# An ack waits for an open erasure.
permutation take e_begin redact ack e_commit
permutation take e_begin delete ack e_commit
permutation take e_begin redact ack e_rollback

# A receive gets nothing that is being erased.
permutation e_begin redact take e_commit take
permutation e_begin delete take e_commit take
permutation e_begin delete take e_rollback take

# Nor does it get the old data from an old snapshot.
permutation c_rr redact take c_commit
permutation c_rr delete take c_commit
