# A call picks its recipients once it has its stream, so a switch that commits
# while the call waits governs it, and no stream is handled around a hole.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (global_position bigint);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.global_position) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$;
	CREATE VIEW stored AS
		SELECT type,
			(SELECT count(*) FROM seen s WHERE s.global_position = e.global_position) AS handled,
			(SELECT string_agg(reason, ',') FROM syncsub_missed m WHERE m.global_position = e.global_position) AS missed
		FROM syncsub_events e ORDER BY global_position;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen;
}

session holder
step holder_begin { BEGIN; }
step hold { DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'Held')); END $$; }
step release { ROLLBACK; }
step holder_commit { COMMIT; }

session writer
step writer_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step writer_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step writer_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step queue { SELECT syncsub_execute('s', jsonb_build_object('type', 'Queued')); }
step writer_commit { COMMIT; }
step stored { TABLE stored; }

session admin
step pause { DO $$ BEGIN ASSERT syncsub_pause('notes'); END $$; }
step resume { DO $$ BEGIN ASSERT syncsub_resume('notes'); END $$; }
step cancel { DO $$ BEGIN ASSERT syncsub_cancel('notes'); END $$; }
step require { DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note', required => true, replace => true); END $$; }

# Paused meanwhile: missed.
permutation holder_begin hold writer_rc queue pause release writer_commit stored
permutation holder_begin hold writer_rr queue pause release writer_commit stored
permutation holder_begin hold writer_ser queue pause release writer_commit stored

# Resumed meanwhile: handled, under a fixed snapshot only at the second attempt.
permutation pause holder_begin hold writer_rc queue resume release writer_commit stored
permutation pause holder_begin hold writer_rr queue resume release writer_commit writer_rr queue writer_commit stored
permutation pause holder_begin hold writer_ser queue resume release writer_commit writer_ser queue writer_commit stored

# Cancelled meanwhile: neither.
permutation holder_begin hold writer_rc queue cancel release writer_commit stored
permutation holder_begin hold writer_rr queue cancel release writer_commit stored
permutation holder_begin hold writer_ser queue cancel release writer_commit stored

# A required subscription paused meanwhile fails the write.
permutation require holder_begin hold writer_rc queue pause release writer_commit stored
permutation require holder_begin hold writer_rr queue pause release writer_commit stored
permutation require holder_begin hold writer_ser queue pause release writer_commit stored

# The holder misses its event, so the queued one must not be handled.
permutation holder_begin hold writer_rc queue pause hold holder_commit writer_commit stored
