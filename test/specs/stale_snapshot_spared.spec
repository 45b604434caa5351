# A write under a fixed snapshot goes through if no subscription that it runs has
# been changed by another transaction since.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE accounts (deposits integer);
	CREATE FUNCTION project(e syncsub_event) RETURNS void LANGUAGE sql AS $$
		INSERT INTO accounts SELECT 0 WHERE e.type = 'Opened';
		UPDATE accounts SET deposits = deposits + 1 WHERE e.type = 'Deposited';
	$$;
	CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM accounts';
	CREATE PROCEDURE write(type text) LANGUAGE sql AS $$ SELECT syncsub_execute('s', jsonb_build_object('type', type)) $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE accounts;
	DROP ROUTINE wipe, write;
}

session writer
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step deposit { CALL write('Deposited'); }
step commit { COMMIT; }
step check { TABLE accounts; }
step own_switch { DO $$ BEGIN ASSERT syncsub_pause('p') AND syncsub_resume('p'); END $$; }
step own_subxact { SAVEPOINT s; DO $$ BEGIN ASSERT syncsub_stop() AND syncsub_start(); END $$; RELEASE s; }

session admin
setup { SET client_min_messages = warning; DO $$ BEGIN PERFORM syncsub_subscribe('p', 'project'); END $$; CALL write('Opened'); }
step same { DO $$ BEGIN PERFORM syncsub_subscribe('p', 'project', replace => true); END $$; }
step catch_up { CALL syncsub_catch_up('p'); }
step no_switch { DO $$ BEGIN ASSERT NOT syncsub_resume('p') AND NOT syncsub_start(); END $$; }
step undone { BEGIN; DO $$ BEGIN ASSERT syncsub_pause('p') AND syncsub_resume('p'); END $$; ROLLBACK; }
step other_type { DO $$ BEGIN PERFORM syncsub_subscribe('q', 'project', ARRAY['Closed']); END $$; }
step other_stream { DO $$ BEGIN PERFORM syncsub_subscribe('r', 'project', filter => 'stream_id = ''t'''); END $$; }
step async { DO $$ BEGIN PERFORM syncsub_subscribe('a', 'project', mode => 'async'), syncsub_pause('a'); END $$; }

# An identical replacement and a catch-up with nothing to deliver change nothing.
permutation rr same deposit commit check
permutation ser same deposit commit check
permutation rr catch_up deposit commit check
permutation ser catch_up deposit commit check

# Nor do switches that have no effect, or are rolled back.
permutation rr no_switch undone deposit commit check
permutation ser no_switch undone deposit commit check

# The transaction sees its own changes.
permutation rr own_switch deposit own_subxact deposit commit check
permutation ser own_switch deposit own_subxact deposit commit check

# The write does not run the new subscriptions.
permutation rr other_type other_stream async deposit commit check
permutation ser other_type other_stream async deposit commit check
