# A stop, start or shutdown that races with an earlier subscribe applies to the
# new subscription too, unless it fails with 40001. The setup gives the model
# its row, whose insertion would otherwise settle every race.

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
step subscribe { DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$; }
step subscriber_commit { COMMIT; }

session admin
step admin_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step admin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step admin_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step snapshot { DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step stop { DO $$ BEGIN ASSERT syncsub_stop(); END $$; }
step start { DO $$ BEGIN ASSERT syncsub_start(); END $$; }
step shutdown { DO $$ BEGIN ASSERT syncsub_shutdown(); END $$; }
step admin_commit { COMMIT; }
step states { SELECT id, state FROM syncsub_subscriptions; }

session writer
step writer_begin { BEGIN; }
step append { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'T')) = 1; END $$; }
step writer_commit { COMMIT; }

# The switch waits for the open subscriber.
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

# A subscriber that waits for a writer does not make stop wait for it too.
permutation writer_begin append subscribe admin_rc stop admin_commit writer_commit states
permutation writer_begin append subscribe admin_rr stop admin_commit writer_commit states
permutation writer_begin append subscribe admin_ser stop admin_commit writer_commit states
