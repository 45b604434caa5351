# Writers and readers beside a rebuild stream by stream.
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
		PERFORM syncsub_subscribe('p', 'tally'), syncsub_configure('p', jsonb_build_object('reset', 'untally'));
		CALL write('a'); CALL write('b', 5); CALL write('c', 21); CALL write('d'); CALL write('e');
	END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE counts CASCADE;
	DROP ROUTINE untally, write;
}

session g
step close_b { DO $$ BEGIN PERFORM pg_advisory_lock(ascii('b')); END $$; }
step open_b { DO $$ BEGIN PERFORM pg_advisory_unlock(ascii('b')); END $$; }
step close_c { DO $$ BEGIN PERFORM pg_advisory_lock(ascii('c')); END $$; }
step open_c { DO $$ BEGIN PERFORM pg_advisory_unlock(ascii('c')); END $$; }
step read { SELECT string_agg(format('%s %s/%s', stream, replayed, events), ', ' ORDER BY stream) AS replayed FROM totals; }
step status { SELECT state, done, total, problem FROM syncsub_status; }

session r
setup { SET client_min_messages = warning; SET statement_timeout = '20s'; }
step rebuild { CALL syncsub_rebuild('p'); }
step catch_up { CALL syncsub_catch_up('p'); }
step check { SELECT string_agg(format('%s %s/%s', stream, replayed, events), ', ' ORDER BY stream) AS replayed FROM totals; }

session w
step begin { BEGIN; }
step write_a { CALL write('a'); }
step write_b { CALL write('b'); }
step write_d { CALL write('d'); }
step write_e { CALL write('e'); }
step write_new { CALL write('aa'); }
step commit { COMMIT; }
step pause { SELECT syncsub_pause('p'); }
step cancel { SELECT syncsub_cancel('p'); }

# A reader sees old rows or new ones, and a writer waits only for its own stream.
permutation close_b rebuild(write_b) read status write_a write_new write_d write_b open_b check

# The rebuild holds no stream while it waits for one, so their writer can take more.
permutation close_c rebuild begin write_e open_c write_d write_a commit check

# It does not pass a stream that an open writer made before it began.
permutation begin write_new rebuild commit check

# A pause or a cancellation ends it after the batch.
permutation close_b rebuild pause write_d open_b check catch_up check
permutation close_b rebuild cancel open_b check
