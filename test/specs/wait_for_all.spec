# Without a position, syncsub_wait waits for every committed event, also for
# those that an open writer keeps above the head. The status counts them as lag.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE total AS SELECT 0 AS events;
	CREATE FUNCTION tally(e syncsub_event) RETURNS void LANGUAGE sql AS 'UPDATE total SET events = events + 1';
	CREATE PROCEDURE write(stream_id text) LANGUAGE sql AS $$ SELECT syncsub_execute(stream_id, jsonb_build_object('type', 'A')) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('p', 'tally', mode => 'async'); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE total;
	DROP PROCEDURE write;
}

session slow
step slow_write { BEGIN; CALL write('slow'); }
step slow_commit { COMMIT; }
step slow_rollback { ROLLBACK; }

session client
step write { CALL write('quick'); }
step wait_briefly { SELECT syncsub_wait('p', timeout => '50ms'); }
step wait { SELECT syncsub_wait('p', timeout => '30s'); }
step status { SELECT lag, lag_time > '0' AS lags, events FROM syncsub_status, total; }

# The committed event comes after the open writer's.
permutation slow_write write wait_briefly status slow_commit wait status
permutation slow_write write wait_briefly status slow_rollback wait status

# An event that is not committed is not waited for, and has no age.
permutation write slow_write wait status slow_commit
