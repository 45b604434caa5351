# A late ack races with the takeover of its expired lease. Exactly one wins.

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
step a_take { SELECT take(lease => '1ms'); }
step expire { DO $$ BEGIN PERFORM pg_sleep(0.03); END $$; }
step a_begin { BEGIN; }
step a_ack { SELECT ack(); }
step a_renew { SELECT ack(0); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin { BEGIN; }
step b_take { SELECT take(); }
step b_ack { SELECT ack(); }
step b_commit { COMMIT; }
step b_rollback { ROLLBACK; }

# The ack is first, so the other consumer goes elsewhere.
permutation a_take expire a_begin a_ack b_take b_take a_commit b_take
permutation a_take expire a_begin a_ack b_take a_rollback b_take
permutation a_take expire a_begin a_renew expire b_take b_take a_ack a_commit b_take

# The takeover is first, so the ack waits to see how it ends.
permutation a_take expire b_begin b_take a_ack b_commit b_ack b_take
permutation a_take expire b_begin b_take a_ack b_rollback b_take b_take

# The old receipt does not finish the new lease.
permutation a_take expire b_take a_ack b_ack b_take
