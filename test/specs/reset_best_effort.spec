# A best-effort delivery whose handler appends to its own stream deadlocks with
# neither an erasure nor a rebuild of that stream. Session g holds the handler.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE counts (stream text PRIMARY KEY, events bigint);
	CREATE FUNCTION tally(e syncsub_event) RETURNS void LANGUAGE sql AS $$
		INSERT INTO counts VALUES (e.stream_id, 1) ON CONFLICT (stream) DO UPDATE SET events = counts.events + 1;
		SELECT pg_advisory_xact_lock_shared(1) WHERE e.type = 'Asked';
		SELECT syncsub_execute(e.stream_id, jsonb_build_object('type', 'Answered')) WHERE e.type = 'Asked' AND NOT syncsub_replaying();
	$$;
	CREATE FUNCTION untally(stream_id text) RETURNS void LANGUAGE sql AS 'DELETE FROM counts WHERE stream = stream_id';
	DO $$ BEGIN
		PERFORM syncsub_subscribe('p', 'tally'), syncsub_configure('p', jsonb_build_object('reset', 'untally'));
		PERFORM syncsub_execute('a', jsonb_build_object('type', 'Opened'));
	END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE counts;
	DROP FUNCTION untally;
}

session g
step close { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step open { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }

session w
step ask { CALL syncsub_execute_best_effort('a', jsonb_build_object('type', 'Asked')); }

session e
setup { SET client_min_messages = warning; }
step redact { SELECT syncsub_redact(1, jsonb_build_object('data', 0)); }
step rebuild { CALL syncsub_rebuild('p'); }
step check { TABLE counts; }

permutation close ask redact(ask) open check
permutation close ask rebuild(ask) open check
