# Switches and writers do not wait for each other: no step here is reported as
# waiting. The subscription is exclusive, so a writer holds all that it can.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (global_position bigint);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.global_position) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note', exclusive => true); END $$;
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
step first { SELECT syncsub_execute('s', jsonb_build_object('type', 'First')); }
step second { SELECT syncsub_execute('s', jsonb_build_object('type', 'Second')); }
step writer_commit { COMMIT; }
step stored
{
	SELECT type,
		(SELECT count(*) FROM seen s WHERE s.global_position = e.global_position) AS handled,
		(SELECT string_agg(reason, ',') FROM syncsub_missed m WHERE m.global_position = e.global_position) AS missed
	FROM syncsub_events e ORDER BY global_position;
}
step status { SELECT id, state, missed FROM syncsub_status; }

session admin
step admin_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step admin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step admin_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step pause { SELECT syncsub_pause('notes'); }
step resume { SELECT syncsub_resume('notes'); }
step stop { SELECT syncsub_stop(); }
step start { SELECT syncsub_start(); }
step cancel { SELECT syncsub_cancel('notes'); }
step shutdown { SELECT syncsub_shutdown(); }
step subscribe { SELECT syncsub_subscribe('notes', 'note'); }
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

# A miss that outlives its subscription is not passed to the id's next owner.
permutation pause writer_rc first cancel writer_commit subscribe status
permutation pause writer_rr first cancel writer_commit subscribe status
permutation pause writer_ser first cancel writer_commit subscribe status
