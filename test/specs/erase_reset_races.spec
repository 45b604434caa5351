# An erasure that resets a projection, beside writers of the stream and beside a
# rebuild. Each event is counted once. Session g holds a stream's reset.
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
	CREATE FUNCTION gate(e syncsub_event) RETURNS void LANGUAGE sql AS '';
	DO $$ BEGIN PERFORM syncsub_subscribe('gate', 'gate', ARRAY['Gate'], exclusive => true); END $$;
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
step hold_deliveries { BEGIN; DO $$ BEGIN PERFORM syncsub_execute('z', jsonb_build_object('type', 'Gate')); END $$; }
step release { ROLLBACK; }

session r
setup { SET client_min_messages = warning; SET statement_timeout = '20s'; }
step rebuild { CALL syncsub_rebuild('p'); }

session w
step w_begin { BEGIN; }
step w_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM counts; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM counts; }
step write_a { CALL write('a'); }
step write_b { CALL write('b'); }
step best_effort { CALL syncsub_execute_best_effort('b', jsonb_build_object('type', 'Gate')); }
step w_end { COMMIT; }

session e
step e_begin { BEGIN; }
step e_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM counts; }
step redact { SELECT syncsub_redact(global_position, jsonb_build_object('data', 0)) FROM syncsub_read('b', 0, 1); }
step delete { SELECT syncsub_delete_stream('b'); }
step delete_d { SELECT syncsub_delete_stream('d'); }
step e_end { COMMIT; }
step check { SELECT string_agg(format('%s %s/%s', stream, replayed, events), ', ' ORDER BY stream) AS replayed FROM totals; }

# Each waits for the other, but only in that stream.
permutation w_begin write_b redact w_end check
permutation e_begin redact write_a write_b e_end check
permutation e_begin delete write_b e_end check

# Neither goes on with a snapshot that lacks the other's changes.
permutation w_repeatable redact write_a write_b w_end check
permutation w_serializable e_begin redact write_b e_end w_end check
permutation e_repeatable write_b redact e_end check
permutation e_repeatable rebuild redact e_end check

# An event whose best-effort delivery is still to come is left to that.
permutation hold_deliveries best_effort redact check release write_a check

# A snapshot from before such a delivery lacks its row.
permutation hold_deliveries best_effort e_repeatable release write_a redact e_end check

# An erasure waits for the rebuild's batch, and the rebuild for an erasure.
permutation close_b rebuild(redact) redact open_b check
permutation e_begin delete_d rebuild e_end check
