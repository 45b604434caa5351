# Erasing an event whose best-effort deliveries and side effect are still to come.
# Each gets the event as it is by then, or ends before the erasure does. So an
# eraser who also clears the copies leaves none.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE copies (made_by text, data jsonb);
	CREATE FUNCTION gate(e syncsub_event) RETURNS void LANGUAGE sql AS '';
	CREATE FUNCTION copy_one(e syncsub_event) RETURNS void LANGUAGE sql AS $$
		SELECT pg_advisory_xact_lock_shared(1);
		INSERT INTO copies VALUES ('handler', e.data);
	$$;
	CREATE FUNCTION copy_many(events syncsub_event[]) RETURNS void LANGUAGE sql AS $$
		INSERT INTO copies VALUES ('array handler', (events[1]).data);
	$$;
	CREATE FUNCTION effect(events syncsub_event[]) RETURNS void LANGUAGE sql AS $$
		SELECT pg_advisory_xact_lock_shared(2);
		INSERT INTO copies VALUES ('side effect', (events[cardinality(events)]).data);
	$$;
	DO $$ BEGIN
		PERFORM syncsub_subscribe('a', 'gate', ARRAY['Gate'], exclusive => true);
		PERFORM syncsub_subscribe('b', 'copy_many', ARRAY['Joined']);
		PERFORM syncsub_subscribe('c', 'copy_one', ARRAY['Late']);
	END $$;
	CREATE FUNCTION events(last text) RETURNS jsonb RETURN jsonb_build_array(
		jsonb_build_object('type', 'Gate'), jsonb_build_object('type', last, 'data', 'secret'));
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP FUNCTION events;
	DROP TABLE copies;
}

# The first of these keeps the writer from all its deliveries, by holding the
# turn of the first. The others stop it inside a handler or the side effect.
session g
step hold_deliveries { BEGIN; DO $$ BEGIN PERFORM syncsub_execute('other', jsonb_build_object('type', 'Gate')); END $$; }
step hold_handler { BEGIN; DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$; }
step hold_effect { BEGIN; DO $$ BEGIN PERFORM pg_advisory_xact_lock(2); END $$; }
step release { ROLLBACK; }

session w
step write { CALL syncsub_execute_best_effort('s', events('Late'), side_effect => 'effect'); }
step write_no_effect { CALL syncsub_execute_best_effort('s', events('Late')); }
step write_for_array { CALL syncsub_execute_best_effort('s', events('Joined')); }
step write_for_effect { CALL syncsub_execute_best_effort('s', events('Unhandled'), side_effect => 'effect'); }

session e
step begin { BEGIN; }
step redact
{
	SELECT syncsub_redact(global_position, jsonb_build_object('data', 'erased')) FROM syncsub_read('s', 1);
	DELETE FROM copies;
}
step delete { SELECT syncsub_delete_stream('s'); DELETE FROM copies; }
step commit { COMMIT; }
step rollback { ROLLBACK; }
step copies { TABLE copies UNION ALL SELECT 'missed', NULL FROM syncsub_missed ORDER BY 1; }

# The erasure commits first.
permutation hold_deliveries write redact release copies
permutation hold_deliveries write delete release copies
permutation hold_deliveries write_for_array redact release copies
permutation hold_deliveries write_for_array delete release copies

# A delivery or a side effect waits to see how an open erasure ends.
permutation hold_deliveries write begin redact release commit copies
permutation hold_deliveries write begin delete release commit copies
permutation hold_deliveries write begin redact release rollback copies
permutation hold_deliveries write_for_effect begin redact release commit copies

# An erasure waits for a handler or a side effect that is running.
permutation hold_handler write_no_effect redact(write_no_effect) release copies
permutation hold_handler write_no_effect delete(write_no_effect) release copies
permutation hold_effect write redact(write) release copies
permutation hold_effect write delete(write) release copies
