# Consumers beside erasure and beside each other. Streams "a" and "b" are in
# different partitions.

setup
{
	CREATE EXTENSION syncsub;
	DO $$ BEGIN PERFORM syncsub_subscribe('p', NULL, mode => 'pull'); END $$;
}
setup
{
	DO $$ BEGIN
		PERFORM syncsub_execute(stream, jsonb_build_object('type', 'T', 'data', 'secret')) FROM unnest(ARRAY['a', 'b']) stream;
	END $$;
}

teardown
{
	DROP EXTENSION syncsub;
}

session one
step begin_1 { BEGIN; }
step snapshot_1 { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step serializable_1 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step consume_1 { SELECT stream_id, data, syncsub_ack(receipt) FROM syncsub_receive('p'); }
step commit_1 { COMMIT; }

session two
step serializable_2 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step consume_2 { SELECT stream_id, data, syncsub_ack(receipt) FROM syncsub_receive('p'); }
step commit_2 { COMMIT; }
step redact_a { SELECT syncsub_redact(1, jsonb_build_object('data', 'erased')); }
step delete_b { SELECT syncsub_delete_stream('b'); }

# An older snapshot gets no event that has been erased since.
permutation snapshot_1 redact_a delete_b consume_1 commit_1 consume_1

# An erasure waits only for the consumer of its own stream's partition.
permutation begin_1 consume_1 delete_b redact_a commit_1

# Consumers of different partitions do not conflict.
permutation serializable_1 serializable_2 consume_1 consume_2 commit_1 commit_2
