# Under a fixed snapshot, a write or a decision fails only for a stream that has
# been rebuilt since.
#
# Session g holds the rebuild in a stream's reset. The lengths of streams a to c
# put each in a batch of its own.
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
		CALL write('a'); CALL write('b', 5); CALL write('c', 21); CALL write('d'); CALL write('e');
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

session g
step close_b { DO $$ BEGIN PERFORM pg_advisory_lock(ascii('b')); END $$; }
step open_b { DO $$ BEGIN PERFORM pg_advisory_unlock(ascii('b')); END $$; }
step close_c { DO $$ BEGIN PERFORM pg_advisory_lock(ascii('c')); END $$; }
step open_c { DO $$ BEGIN PERFORM pg_advisory_unlock(ascii('c')); END $$; }

session r
setup { SET client_min_messages = warning; SET statement_timeout = '20s'; }
step rebuild { CALL syncsub_rebuild('p'); }
step check { SELECT string_agg(format('%s %s/%s', stream, replayed, events), ', ' ORDER BY stream) AS replayed FROM totals; }

session w
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM syncsub_read('a'); }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM syncsub_read('a'); }
step write_a { CALL write('a'); }
step write_b { CALL write('b'); }
step write_d { CALL write('d'); }
step abstain_b { SELECT data FROM syncsub_decide('b', 'look', '0'); }
step end { COMMIT; }

# Stream a was rebuilt before the snapshot, b after it, and d is still to come.
permutation close_b close_c rebuild repeatable open_b write_a write_d end open_c check
permutation close_b close_c rebuild repeatable open_b write_b end open_c check
permutation close_b close_c rebuild serializable open_b abstain_b end open_c check

# The snapshot is older than the rebuild's end, or its start.
permutation close_b rebuild repeatable open_b check write_d end
permutation repeatable rebuild write_a end
