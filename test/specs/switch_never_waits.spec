# Switches and writers do not wait for each other: no step here is reported as
# waiting. The subscription is exclusive, so a writer holds all that it can.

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

session admin
step admin_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step admin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step admin_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step pause { DO $$ BEGIN ASSERT syncsub_pause('notes'); END $$; }
step resume { DO $$ BEGIN ASSERT syncsub_resume('notes'); END $$; }
step stop { DO $$ BEGIN ASSERT syncsub_stop(); END $$; }
step start { DO $$ BEGIN ASSERT syncsub_start(); END $$; }
step cancel { DO $$ BEGIN ASSERT syncsub_cancel('notes'); END $$; }
step shutdown { DO $$ BEGIN ASSERT syncsub_shutdown(); END $$; }
step admin_commit { COMMIT; }

# The writer has the turn throughout, and writes past the open switches.
permutation writer_rc first admin_rc pause resume stop start second admin_commit writer_commit stored
permutation writer_rr first admin_rr pause resume stop start second admin_commit writer_commit stored
permutation writer_ser first admin_ser pause resume stop start second admin_commit writer_commit stored
permutation writer_rc first admin_rc cancel second admin_commit writer_commit stored
permutation writer_rr first admin_rr cancel second admin_commit writer_commit stored
permutation writer_ser first admin_ser cancel second admin_commit writer_commit stored
permutation writer_rc first admin_rc shutdown second admin_commit writer_commit stored
permutation writer_rr first admin_rr shutdown second admin_commit writer_commit stored
permutation writer_ser first admin_ser shutdown second admin_commit writer_commit stored

# A writer that begins after the switch takes its turn, and commits first.
permutation admin_rc pause stop writer_rc first writer_commit admin_commit stored
permutation admin_rr pause stop writer_rr first writer_commit admin_commit stored
permutation admin_ser pause stop writer_ser first writer_commit admin_commit stored
permutation admin_rc cancel writer_rc first writer_commit admin_commit stored
permutation admin_rr cancel writer_rr first writer_commit admin_commit stored
permutation admin_ser cancel writer_ser first writer_commit admin_commit stored
permutation admin_rc shutdown writer_rc first writer_commit admin_commit stored
permutation admin_rr shutdown writer_rr first writer_commit admin_commit stored
permutation admin_ser shutdown writer_ser first writer_commit admin_commit stored
