# Deciders that read a projection are exact. This one adds an event to stream a
# only while that has fewer than two.
#
# The handler adds a row that it derives from the earlier ones. An update would
# wait or fail by itself, and so hide a missing lock or check.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE counts (stream text, events bigint, replayed boolean);
	CREATE FUNCTION tally(e syncsub_event) RETURNS void LANGUAGE sql AS $$
		INSERT INTO counts SELECT e.stream_id, count(*) + 1, syncsub_replaying() FROM counts WHERE stream = e.stream_id;
	$$;
	CREATE VIEW totals AS
		SELECT stream, count(*) FILTER (WHERE replayed) AS replayed, max(events) AS events FROM counts GROUP BY stream;
	CREATE FUNCTION untally(stream_id text) RETURNS void LANGUAGE sql AS $$
		DELETE FROM counts WHERE stream = stream_id;
		SELECT pg_advisory_xact_lock_shared(ascii(stream_id));
	$$;
	CREATE PROCEDURE write(stream_id text, count integer = 1) LANGUAGE sql AS $$
		SELECT syncsub_execute(stream_id, jsonb_agg(jsonb_build_object('type', 'T'))) FROM generate_series(1, count);
	$$;
	DO $$ BEGIN
		PERFORM syncsub_subscribe('p', 'tally', required => true), syncsub_configure('p', jsonb_build_object('reset', 'untally'));
		CALL write('a');
	END $$;
	CREATE FUNCTION look(stream_id text, command jsonb) RETURNS jsonb LANGUAGE sql STABLE AS $$
		SELECT jsonb_build_object('type', 'T', 'data', events) FROM totals WHERE stream = stream_id AND events < command::integer;
	$$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE counts CASCADE;
	DROP ROUTINE untally, write, look;
}

session one
step begin { BEGIN; }
step first { SELECT data FROM syncsub_decide('a', 'look', '2', command_id => 'c'); }
step commit { COMMIT; }
step redact { SELECT syncsub_redact(global_position, jsonb_build_object('data', 0)) FROM syncsub_read('a'); }
step subscribe { SELECT syncsub_subscribe('q', 'tally', ARRAY['Other'], required => true); }

session two
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM syncsub_read('a'); }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM syncsub_read('a'); }
step second { SELECT data FROM syncsub_decide('a', 'look', '2'); }
step again { SELECT data FROM syncsub_decide('a', 'look', '2', command_id => 'c'); }
step abstain { SELECT data FROM syncsub_decide('a', 'look', '0'); }
step end { COMMIT; }

# A STABLE decider sees what it has waited for.
permutation begin first second commit
permutation begin first again commit

# A fixed snapshot cannot, even if nothing would be written.
permutation repeatable begin first second commit end
permutation serializable first abstain end
permutation repeatable redact abstain end
permutation repeatable subscribe abstain end
