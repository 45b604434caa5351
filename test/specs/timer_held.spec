# A transaction that has written a stream or changed its timers holds those timers
# back, and no others.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE trails (stream text PRIMARY KEY, trail text);
	CREATE PROCEDURE write(stream_id text, type text) LANGUAGE sql AS $$ SELECT syncsub_execute(stream_id, jsonb_build_object('type', type)) $$;
	CREATE PROCEDURE schedule(stream_id text, type text, after interval = '0') LANGUAGE sql AS $$
		SELECT syncsub_schedule(stream_id, type, now() + after, jsonb_build_object('type', type))
	$$;
	CREATE PROCEDURE await(query text) LANGUAGE plpgsql AS $$
	DECLARE
		holds boolean;
	BEGIN
		FOR attempt IN 1..3000 LOOP
			EXECUTE query INTO holds;
			IF holds THEN RETURN; END IF;
			PERFORM pg_sleep(0.01);
		END LOOP;
		RAISE 'timed out';
	END $$;
	CREATE FUNCTION follow(e syncsub_event) RETURNS void LANGUAGE sql AS $$
		INSERT INTO trails AS old VALUES (e.stream_id, e.type) ON CONFLICT (stream) DO UPDATE SET trail = old.trail || ' ' || e.type;
	$$;
	DO $$ BEGIN PERFORM syncsub_subscribe('p', 'follow'); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE trails;
	DROP PROCEDURE write, schedule, await;
}

session payer
step begin { BEGIN; }
step pay { CALL write('a', 'Paid'); }
step take_turn { CALL write('a', 'Overdue'); }
step unschedule { SELECT syncsub_unschedule('a', 'Overdue'); }
step postpone { CALL schedule('a', 'Overdue', '1 day'); }
step add_earlier { CALL schedule('a', 'Earlier', '-1 day'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

# No timer fires during an erasure, so the clock stands still until this one ends.
session clock
step stop { BEGIN; DO $$ BEGIN PERFORM syncsub_delete_stream('other'); END $$; }
step go { COMMIT; }

session observer
step schedule { CALL schedule('a', 'Overdue'); CALL schedule('a', 'Later', '1us'); }
step schedule_b { CALL schedule('b', 'Free'); }
step schedule_many { DO $$ BEGIN FOR n IN 1..300 LOOP CALL schedule('s' || n, 'Overdue'); END LOOP; END $$; }
step b_fires { CALL await($$SELECT count(*) = 0 FROM syncsub_timers WHERE stream_id = 'b'$$); }
step worker_waits { CALL await('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted'); }
step exclusive { DO $$ BEGIN PERFORM syncsub_subscribe('p', 'follow', ARRAY['Overdue'], exclusive => true, replace => true); END $$; }
step write_at_once { BEGIN; SET LOCAL lock_timeout = '100ms'; CALL write('b', 'Overdue'); COMMIT; }
step all_fire { CALL await('SELECT count(*) = 0 FROM syncsub_timers WHERE due < now()'); }
step outcome { SELECT ARRAY(SELECT stream || ': ' || trail FROM trails ORDER BY 1) AS trails, ARRAY(SELECT key FROM syncsub_timers ORDER BY 1) AS timers; }

# A counted unschedule holds the stream's timers back, and that one never fires, unless it is rolled back.
permutation stop schedule begin unschedule go schedule_b b_fires outcome pay commit all_fire outcome
permutation stop schedule begin unschedule go schedule_b b_fires rollback all_fire outcome

# The same goes for a timer that is moved, and for one that is put before the others.
permutation stop schedule begin postpone go schedule_b b_fires commit all_fire outcome
permutation stop schedule begin add_earlier go schedule_b b_fires commit all_fire outcome

# A worker that waits for the stream keeps its holder from nothing.
permutation begin pay schedule worker_waits schedule_b b_fires outcome unschedule commit all_fire outcome
permutation begin pay schedule worker_waits commit all_fire outcome

# Nor does it keep other writers from an exclusive subscription.
permutation exclusive begin pay schedule worker_waits write_at_once commit all_fire outcome

# Timers that wait for such a subscription hold up no others.
permutation exclusive begin take_turn schedule_many schedule_b b_fires commit all_fire
