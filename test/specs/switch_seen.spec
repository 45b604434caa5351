# A committed switch governs the very next write, also in a backend that has
# cached the subscriptions and under a snapshot that cannot see the switch.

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

session writer
step writer_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step writer_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step writer_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step snapshot { DO $$ BEGIN PERFORM pg_current_snapshot(); END $$; }
step first { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'First')) = 1; END $$; }
step second { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'Second')) = 2; END $$; }
step third { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'Third')) = 3; END $$; }
step third_refused { DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'Third')); ASSERT false; EXCEPTION WHEN serialization_failure THEN END $$; }
step writer_commit { COMMIT; }
step stored { TABLE stored; }

session admin
step admin_begin { BEGIN; }
step pause { DO $$ BEGIN ASSERT syncsub_pause('notes'); END $$; }
step resume { DO $$ BEGIN ASSERT syncsub_resume('notes'); END $$; }
step stop { DO $$ BEGIN ASSERT syncsub_stop(); END $$; }
step start { DO $$ BEGIN ASSERT syncsub_start(); END $$; }
step cancel { DO $$ BEGIN ASSERT syncsub_cancel('notes'); END $$; }
step shutdown { DO $$ BEGIN ASSERT syncsub_shutdown(); END $$; }
step admin_commit { COMMIT; }
step admin_rollback { ROLLBACK; }

# Within one open transaction, only the second event is missed. Under a fixed
# snapshot the third is refused, and is handled in the next transaction.
permutation writer_rc first pause second resume third writer_commit stored
permutation writer_rr first pause second resume third_refused writer_commit third stored
permutation writer_ser first pause second resume third_refused writer_commit third stored
permutation writer_rc first stop second start third writer_commit stored
permutation writer_rr first stop second start third_refused writer_commit third stored
permutation writer_ser first stop second start third_refused writer_commit third stored

# A removed subscription neither handles nor misses the second event.
permutation writer_rc first cancel second writer_commit stored
permutation writer_rr first cancel second writer_commit stored
permutation writer_ser first cancel second writer_commit stored
permutation writer_rc first shutdown second writer_commit stored
permutation writer_rr first shutdown second writer_commit stored
permutation writer_ser first shutdown second writer_commit stored

# A warm backend whose transaction has a snapshot, but has not yet written.
permutation first writer_rc snapshot pause second writer_commit stored
permutation first writer_rr snapshot pause second writer_commit stored
permutation first writer_ser snapshot pause second writer_commit stored

# A switch counts from its commit, and never if it rolls back.
permutation writer_rc admin_begin pause first admin_commit second writer_commit stored
permutation writer_rr admin_begin pause first admin_commit second writer_commit stored
permutation writer_ser admin_begin pause first admin_commit second writer_commit stored
permutation writer_rc admin_begin pause first admin_rollback second writer_commit stored
permutation writer_rr admin_begin pause first admin_rollback second writer_commit stored
permutation writer_ser admin_begin pause first admin_rollback second writer_commit stored
