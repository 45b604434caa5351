# A committed switch governs the very next write, also in a backend that has
# cached the subscriptions and under a snapshot that cannot see the switch.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (global_position bigint);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.global_position) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$;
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
step snapshot { SELECT 1 AS snapshot; }
step first { SELECT syncsub_execute('s', jsonb_build_object('type', 'First')); }
step second { SELECT syncsub_execute('s', jsonb_build_object('type', 'Second')); }
step third { SELECT syncsub_execute('s', jsonb_build_object('type', 'Third')); }
step writer_commit { COMMIT; }
step stored
{
	SELECT type,
		(SELECT count(*) FROM seen s WHERE s.global_position = e.global_position) AS handled,
		(SELECT string_agg(reason, ',') FROM syncsub_missed m WHERE m.global_position = e.global_position) AS missed
	FROM syncsub_events e ORDER BY global_position;
}

session admin
step admin_begin { BEGIN; }
step pause { SELECT syncsub_pause('notes'); }
step resume { SELECT syncsub_resume('notes'); }
step stop { SELECT syncsub_stop(); }
step start { SELECT syncsub_start(); }
step cancel { SELECT syncsub_cancel('notes'); }
step shutdown { SELECT syncsub_shutdown(); }
step admin_commit { COMMIT; }
step admin_rollback { ROLLBACK; }

# Within one open transaction, only the second event is missed.
permutation writer_rc first pause second resume third writer_commit stored
permutation writer_rr first pause second resume third writer_commit stored
permutation writer_ser first pause second resume third writer_commit stored
permutation writer_rc first stop second start third writer_commit stored
permutation writer_rr first stop second start third writer_commit stored
permutation writer_ser first stop second start third writer_commit stored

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
