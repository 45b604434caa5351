# Until a receive commits, its transaction holds the events, however short the
# lease. Nobody waits for it: others get other partitions.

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

session a
step a_begin { BEGIN; }
step a_take { SELECT take(1); }
step a_take_briefly { SELECT take(1, '1ms'); DO $$ BEGIN PERFORM pg_sleep(0.03); END $$; }
step a_ack { SELECT ack(); }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_take { SELECT take(); }

# A commit leaves the events with the consumer. A rollback frees them, and is no attempt.
permutation a_begin a_take b_take b_take a_commit b_take a_ack b_take
permutation a_begin a_take_briefly b_take b_take a_rollback b_take
permutation a_begin a_savepoint a_take b_take a_undo b_take a_commit

# The stream's next event waits for the commit of the ack.
permutation a_take b_take a_begin a_ack b_take a_commit b_take
permutation a_take b_take a_begin a_ack a_rollback b_take a_ack b_take
