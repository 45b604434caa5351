# A subscriber waits for an open stop, start or shutdown, and obeys its outcome.
# The setup gives the model its row, whose insertion would otherwise settle
# every race.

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
step subscribe { DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$; }

session admin
step admin_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step admin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step admin_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step stop { DO $$ BEGIN ASSERT syncsub_stop(); END $$; }
step start { DO $$ BEGIN ASSERT syncsub_start(); END $$; }
step shutdown { DO $$ BEGIN ASSERT syncsub_shutdown(); END $$; }
step admin_commit { COMMIT; }
step admin_rollback { ROLLBACK; }
step states { SELECT id, state FROM syncsub_subscriptions; }

session writer
step append { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'T')) = 1; END $$; }

# After a stop it is stopped, and after a shutdown it is refused.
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

# A subscriber that waits for a stop does not hold up writers.
permutation admin_rc stop subscribe append admin_commit states
permutation admin_rr stop subscribe append admin_commit states
permutation admin_ser stop subscribe append admin_commit states
