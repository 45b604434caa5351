# Under a fixed snapshot, a change of timers fails rather than miscount or overlook one.

setup
{
	CREATE EXTENSION syncsub;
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
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP PROCEDURE write, schedule, await;
}

session fixed
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step unschedule { SELECT syncsub_unschedule('a', 'A'); }
step unschedule_all { SELECT syncsub_unschedule('a'); }
step replace { CALL schedule('a', 'A', '2 days'); }
step delete { SELECT syncsub_delete_stream('a'); }
step lookup { SELECT count(*) FROM syncsub_lookup('given'); }
step commit { COMMIT; }

session other
step a { CALL schedule('a', 'A', '1 day'); }
step b { CALL schedule('a', 'B', '1 day'); }
step fire_a { CALL schedule('a', 'A'); }
step fired { CALL await('SELECT count(*) = 0 FROM syncsub_timers'); }
step write { DO $$ BEGIN PERFORM syncsub_execute('a', jsonb_build_object('type', 'A', 'id', 'given')); END $$; }
step timers { SELECT ARRAY(SELECT key FROM syncsub_timers ORDER BY 1) AS timers; }

# It has been set since.
permutation snapshot a unschedule commit timers
permutation a snapshot b unschedule_all commit timers
permutation snapshot a replace commit timers
permutation snapshot a delete commit timers

# It has fired since.
permutation a snapshot fire_a fired unschedule commit

# Another key does not matter.
permutation a snapshot b unschedule commit timers

# A lookup keeps to the snapshot.
permutation snapshot write lookup commit lookup
