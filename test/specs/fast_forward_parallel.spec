# Tests that fast-forward side by side wait neither for each other nor for a worker,
# and leave others' timers and events alone.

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
	CREATE FUNCTION follow(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO trails AS old VALUES (e.stream_id, e.type) ON CONFLICT (stream) DO UPDATE SET trail = old.trail || ' ' || e.type;
		IF e.type = 'Issued' THEN CALL schedule(e.stream_id, 'Overdue', '1 day'); END IF;
	END $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('p', 'follow', mode => 'async'); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE trails;
	DROP PROCEDURE write, schedule, await;
}

session one
step issue_1 { BEGIN; CALL write('one', 'Issued'); }
step forward_1 { SELECT syncsub_fast_forward(now() + '2 days'); TABLE trails; }
step rollback_1 { ROLLBACK; }

session two
step issue_2 { BEGIN; CALL write('two', 'Issued'); }
step forward_2 { SELECT syncsub_fast_forward(now() + '2 days'); TABLE trails; }
step rollback_2 { ROLLBACK; }

session live
step schedule { CALL schedule('live', 'Issued'); CALL schedule('live', 'Later', '1 day'); }
step fired { CALL await($$SELECT count(*) = 0 FROM syncsub_timers WHERE key = 'Issued'$$); }
step settle { DO $$ BEGIN ASSERT syncsub_wait('p', timeout => '30s'); END $$; }
step outcome { SELECT ARRAY(SELECT stream || ': ' || trail FROM trails ORDER BY 1) AS trails, ARRAY(SELECT key FROM syncsub_timers ORDER BY 1) AS timers; }

# A committed timer fires meanwhile. Its event is delivered once the tests are over.
permutation issue_1 issue_2 forward_1 schedule fired forward_2 forward_1 rollback_1 rollback_2 settle outcome
