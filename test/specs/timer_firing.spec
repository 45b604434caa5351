# Changes that meet a timer in the middle of its firing wait for it, and do not count it.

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

	-- The handler of Overdue stops until a change of timers is waiting or done, and then sets a timer.
	CREATE SEQUENCE stage;
	CREATE FUNCTION follow(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		IF e.type = 'Overdue' THEN
			PERFORM setval('stage', greatest(last_value, 2)) FROM stage;
			CALL await($q$SELECT last_value = 3 OR EXISTS (
				SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE '%/* meets */%'
				AND state = 'active' AND wait_event_type IN ('Extension', 'Lock')) FROM stage, pg_stat_clear_snapshot()$q$);
			PERFORM setval('stage', 3);
			CALL schedule(e.stream_id, 'Reminder', '1 day');
		END IF;
		INSERT INTO trails AS old VALUES (e.stream_id, e.type) ON CONFLICT (stream) DO UPDATE SET trail = old.trail || ' ' || e.type;
	END $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('p', 'follow'); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE trails;
	DROP PROCEDURE write, schedule, await;
	DROP SEQUENCE stage;
}

session payer
step begin { BEGIN; }
step touch { UPDATE trails SET trail = trail || ' touched'; }
step pay { CALL write('a', 'Paid'); }
step unschedule { /* meets */ SELECT syncsub_unschedule('a', 'Overdue'); }
step unschedule_all { /* meets */ SELECT syncsub_unschedule('a'); }
step postpone { /* meets */ CALL schedule('a', 'Overdue', '1 day'); }
step commit { COMMIT; }
step outcome { SELECT ARRAY(SELECT stream || ': ' || trail FROM trails ORDER BY 1) AS trails, ARRAY(SELECT key FROM syncsub_timers ORDER BY 1) AS timers; }

session observer
step issue { CALL write('a', 'Issued'); }
step schedule { CALL schedule('a', 'Overdue'); }
step firing { CALL await('SELECT last_value = 2 FROM stage'); }

permutation schedule firing begin unschedule(*) pay commit outcome
permutation schedule firing postpone(*) outcome

# The timer that the firing has set is counted.
permutation schedule firing unschedule_all(*) outcome

# If the handler needs a row of ours, the firing gives way.
permutation issue begin touch schedule firing unschedule(*) pay commit outcome
