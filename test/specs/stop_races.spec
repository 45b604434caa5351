# However stop or shutdown races with subscribe, no subscription is left running
# in the model, unless the switch fails with 40001. The setup gives the model its
# row, whose insertion would otherwise settle every race.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (global_position bigint);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.global_position) $$;
	DO $$ BEGIN PERFORM syncsub_stop(); PERFORM syncsub_start(); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen;
}

session subscriber
step subscriber_begin { BEGIN; }
step subscribe { SELECT syncsub_subscribe('notes', 'note'); }
step subscriber_commit { COMMIT; }

session admin
step admin_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step admin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step admin_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step snapshot { SELECT 1 AS snapshot; }
step stop { SELECT syncsub_stop(); }
step start { SELECT syncsub_start(); }
step shutdown { SELECT syncsub_shutdown(); }
step admin_commit { COMMIT; }
step admin_rollback { ROLLBACK; }
step states { SELECT id, state FROM syncsub_subscriptions; }

session writer
step writer_begin { BEGIN; }
step append { SELECT syncsub_execute('s', jsonb_build_object('type', 'T')); }
step writer_commit { COMMIT; }

# The switch comes first.
permutation admin_rc stop subscribe admin_commit states
permutation admin_rr stop subscribe admin_commit states
permutation admin_ser stop subscribe admin_commit states
permutation admin_rc shutdown subscribe admin_commit states
permutation admin_rr shutdown subscribe admin_commit states
permutation admin_ser shutdown subscribe admin_commit states

# A stop that rolls back, or a start that commits, lets it run.
permutation admin_rc stop subscribe admin_rollback states
permutation admin_rr stop subscribe admin_rollback states
permutation admin_ser stop subscribe admin_rollback states
permutation stop admin_rc start subscribe admin_commit states
permutation stop admin_rr start subscribe admin_commit states
permutation stop admin_ser start subscribe admin_commit states

# The subscriber comes first.
permutation subscriber_begin subscribe admin_rc stop subscriber_commit admin_commit states
permutation subscriber_begin subscribe admin_rr stop subscriber_commit admin_commit states
permutation subscriber_begin subscribe admin_ser stop subscriber_commit admin_commit states
permutation subscriber_begin subscribe admin_rc shutdown subscriber_commit admin_commit states
permutation subscriber_begin subscribe admin_rr shutdown subscriber_commit admin_commit states
permutation subscriber_begin subscribe admin_ser shutdown subscriber_commit admin_commit states

# The subscription is newer than the snapshot of the switch.
permutation admin_rc snapshot subscribe stop admin_commit states
permutation admin_rr snapshot subscribe stop admin_commit states
permutation admin_ser snapshot subscribe stop admin_commit states
permutation admin_rc snapshot subscribe shutdown admin_commit states
permutation admin_rr snapshot subscribe shutdown admin_commit states
permutation admin_ser snapshot subscribe shutdown admin_commit states
permutation stop admin_rc snapshot subscribe start admin_commit states
permutation stop admin_rr snapshot subscribe start admin_commit states
permutation stop admin_ser snapshot subscribe start admin_commit states

# Nor does a subscriber that waits for a stop hold up writers.
permutation admin_rc stop subscribe append admin_commit states
permutation admin_rr stop subscribe append admin_commit states
permutation admin_ser stop subscribe append admin_commit states

# A subscriber that waits for a writer does not make stop wait for it too.
permutation writer_begin append subscribe admin_rc stop admin_commit writer_commit states
permutation writer_begin append subscribe admin_rr stop admin_commit writer_commit states
permutation writer_begin append subscribe admin_ser stop admin_commit writer_commit states
