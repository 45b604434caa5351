# A switch and a writer that has recorded a miss do not wait for each other: no
# step here is reported as waiting.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (global_position bigint);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.global_position) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note', exclusive => true); END $$;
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

session writer
step writer_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step writer_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step writer_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step first { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'First')) = 1; END $$; }
step second { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'Second')) = 2; END $$; }
step writer_commit { COMMIT; }
step stored { TABLE stored; }
step status { SELECT id, state, missed FROM syncsub_status; }

session admin
step admin_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step admin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step admin_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step pause { DO $$ BEGIN ASSERT syncsub_pause('notes'); END $$; }
step resume { DO $$ BEGIN ASSERT syncsub_resume('notes'); END $$; }
step cancel { DO $$ BEGIN ASSERT syncsub_cancel('notes'); END $$; }
step shutdown { DO $$ BEGIN ASSERT syncsub_shutdown(); END $$; }
step subscribe { DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$; }
step admin_commit { COMMIT; }

# The writer has recorded a miss, and records another past the open switch.
permutation pause writer_rc first admin_rc resume second admin_commit writer_commit stored
permutation pause writer_rr first admin_rr resume second admin_commit writer_commit stored
permutation pause writer_ser first admin_ser resume second admin_commit writer_commit stored
permutation pause writer_rc first admin_rc cancel second admin_commit writer_commit stored
permutation pause writer_rr first admin_rc cancel second admin_commit writer_commit stored
permutation pause writer_ser first admin_rc cancel second admin_commit writer_commit stored
permutation pause writer_rc first admin_rr shutdown second admin_commit writer_commit stored
permutation pause writer_rr first admin_rr shutdown second admin_commit writer_commit stored
permutation pause writer_ser first admin_rr shutdown second admin_commit writer_commit stored

# A miss that outlives its subscription is not passed to the id's next owner.
permutation pause writer_rc first cancel writer_commit subscribe status
permutation pause writer_rr first cancel writer_commit subscribe status
permutation pause writer_ser first cancel writer_commit subscribe status
