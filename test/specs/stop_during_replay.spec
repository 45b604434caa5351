# A model that is stopped during a catch-up, rebuild or replay stays stopped when
# that ends. The gate holds the handler at the first of two writes.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE total AS SELECT 0 AS events;
	CREATE TABLE gate ();
	CREATE FUNCTION tally(e syncsub_event) RETURNS void LANGUAGE sql
		AS 'LOCK gate IN SHARE MODE; UPDATE total SET events = events + 1';
	CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'UPDATE total SET events = 0';
	CREATE PROCEDURE write_twice() LANGUAGE sql
		AS $$ SELECT count(syncsub_execute('s', jsonb_build_object('type', 'A'))) FROM generate_series(1, 2) $$;
	CREATE PROCEDURE await_replay() LANGUAGE plpgsql AS $$
	BEGIN
		FOR attempt IN 1..3000 LOOP
			EXIT WHEN (SELECT state <> 'rebuilding' FROM syncsub_subscriptions);
			PERFORM pg_sleep(0.01);
		END LOOP;
	END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE total, gate;
	DROP ROUTINE wipe, write_twice, await_replay;
}

session runner
setup { SET client_min_messages = warning; }
step subscribe { DO $$ BEGIN PERFORM syncsub_subscribe('p', 'tally'); END $$; }
step pause { DO $$ BEGIN ASSERT syncsub_pause('p'); END $$; }
step write { CALL write_twice(); }
step catch_up { CALL syncsub_catch_up('p'); }
step rebuild { CALL syncsub_rebuild('p', 'wipe'); }
step replay { DO $$ BEGIN PERFORM syncsub_subscribe('p', 'tally', replay => true); END $$; }
step replay_async { DO $$ BEGIN PERFORM syncsub_subscribe('p', 'tally', mode => 'async', replay => true); END $$; }
step replayed { CALL await_replay(); }
step check { SELECT (SELECT state FROM syncsub_models) AS model, state, missed, (TABLE total) FROM syncsub_status; }

session gate
step close { BEGIN; LOCK gate; }
step open { COMMIT; }

session admin
step stop { DO $$ BEGIN PERFORM syncsub_stop(); END $$; }
step start { DO $$ BEGIN PERFORM syncsub_start(); END $$; }

# It ends stopped with all events delivered, and starts with its model.
permutation subscribe pause write close catch_up stop open check start check
permutation subscribe write close rebuild stop open check start check
permutation write close replay stop open replayed check start check
permutation write close replay_async stop open replayed check start check

# If the model has been started again by then, it ends running.
permutation subscribe pause write close catch_up stop start open check

# A catch-up or rebuild that begins in a stopped model ends running.
permutation subscribe stop write catch_up check
permutation subscribe stop write rebuild check

# Stopping the model once more meanwhile prevents that.
permutation subscribe stop write close catch_up stop open check
