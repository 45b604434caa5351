# A write under a fixed snapshot fails with 40001 if it would run a subscription
# whose projection the snapshot may lack. Here the account's row is newer than
# the snapshot, so the handler would update nothing. The second attempt counts.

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

session admin
setup { SET client_min_messages = warning; }
step open { CALL write('Opened'); }
step import { DO $$ BEGIN PERFORM syncsub_import('s', jsonb_build_object('type', 'Opened')); END $$; }
step backfill { INSERT INTO accounts VALUES (0); }
step subscribe { DO $$ BEGIN PERFORM syncsub_subscribe('p', 'project'); END $$; }
step skipping { DO $$ BEGIN PERFORM syncsub_subscribe('p', 'project', on_error => 'skip', replace => true); END $$; }
step pause { DO $$ BEGIN ASSERT syncsub_pause('p'); END $$; }
step resume { DO $$ BEGIN ASSERT syncsub_resume('p'); END $$; }
step stop { DO $$ BEGIN ASSERT syncsub_stop(); END $$; }
step start { DO $$ BEGIN ASSERT syncsub_start(); END $$; }
step catch_up { CALL syncsub_catch_up('p'); }
step rebuild { CALL syncsub_rebuild('p', 'wipe'); }
step replay { DO $$ BEGIN PERFORM syncsub_subscribe('p', 'project', replay => true); END $$; }
step replayed { DO $$ BEGIN ASSERT syncsub_wait('p', timeout => '30s'); END $$; }

session gate
step hold_replay { BEGIN; LOCK accounts; }
step free_replay { COMMIT; }

# The subscription is created or replaced. Skipping does not swallow the error.
permutation open rr subscribe backfill deposit commit rr deposit commit check
permutation open ser subscribe backfill deposit commit ser deposit commit check
permutation open subscribe rr skipping backfill deposit commit rr deposit commit check
permutation open subscribe ser skipping backfill deposit commit ser deposit commit check

# It is set running.
permutation subscribe pause open rr backfill resume deposit commit rr deposit commit check
permutation subscribe pause open ser backfill resume deposit commit ser deposit commit check
permutation subscribe stop open rr backfill start deposit commit rr deposit commit check
permutation subscribe stop open ser backfill start deposit commit ser deposit commit check

# It catches up, while it is running or paused.
permutation subscribe import rr catch_up deposit commit rr deposit commit check
permutation subscribe import ser catch_up deposit commit ser deposit commit check
permutation subscribe pause open rr catch_up deposit commit rr deposit commit check
permutation subscribe pause open ser catch_up deposit commit ser deposit commit check

# It is rebuilt, or its replay ends.
permutation open subscribe rr rebuild deposit commit rr deposit commit check
permutation open subscribe ser rebuild deposit commit ser deposit commit check
permutation open hold_replay replay rr free_replay replayed deposit commit rr deposit commit check
permutation open hold_replay replay ser free_replay replayed deposit commit ser deposit commit check
