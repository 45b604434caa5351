# Under a fixed snapshot, a consumer gets no partition whose last consumer's work
# it could not see, and cannot answer for a lease that it cannot see.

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
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step a_take { SELECT take(); }
step a_take_briefly { SELECT take(lease => '1ms'); }
step expire { DO $$ BEGIN PERFORM pg_sleep(0.03); END $$; }
step a_ack { SELECT ack(); }
step a_commit { COMMIT; }

session b
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_take { SELECT take(1); }
step b_ack { SELECT ack(); }
step b_commit { COMMIT; }
step write { DO $$ BEGIN PERFORM syncsub_execute('a', jsonb_build_object('type', 'A3', 'data', 'A3')); END $$; }

# A2 must wait for a snapshot that shows the work on A1.
permutation a_rr b_take b_ack a_take a_take a_ack a_commit a_take
permutation a_ser b_take b_ack a_take a_take a_ack a_commit a_take

# An event that is newer than the snapshot is not passed over.
permutation a_rr write a_take a_ack a_take a_ack a_take a_commit a_take
permutation a_ser write a_take a_ack a_take a_ack a_take a_commit a_take

# The snapshot still shows a lease that has been taken over.
permutation a_take_briefly expire a_rr b_take a_ack a_commit b_ack
permutation a_take_briefly expire a_ser b_take a_ack a_commit b_ack

# Serializable consumers of different partitions both commit.
permutation a_ser b_ser a_take b_take a_ack b_ack a_commit b_commit a_take
