# Subscribing waits for open writers and holds new ones until it commits, so a
# backfill in the same transaction is exact: every event is handled once.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (stream_id text, stream_version bigint, type text);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.stream_id, e.stream_version, e.type) $$;
	CREATE VIEW stored AS
		SELECT stream_id, stream_version, type,
			(SELECT count(*) FROM seen s
			 WHERE (s.stream_id, s.stream_version, s.type) = (e.stream_id, e.stream_version, e.type)) AS handled
		FROM syncsub_events e ORDER BY global_position;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen;
}

session early
step early_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step early_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step early_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step early_append { DO $$ BEGIN PERFORM syncsub_execute('early', jsonb_build_object('type', 'E')); END $$; }
step early_savepoint { SAVEPOINT s; }
step early_release { RELEASE s; }
step early_commit { COMMIT; }

session admin
step admin_begin { BEGIN; }
step subscribe { DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$; }
step backfill { INSERT INTO seen SELECT stream_id, stream_version, type FROM syncsub_events; }
step admin_commit { COMMIT; }
step admin_rollback { ROLLBACK; }

session late
step late_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step late_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step late_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step late_append { DO $$ BEGIN ASSERT syncsub_execute('late', jsonb_build_object('type', 'L')) = 1; END $$; }
step late_read { SELECT count(*) FROM syncsub_read('early'); }
step late_commit { COMMIT; }
step stored { TABLE stored; }

# The open writer may go on writing; a new one queues behind the subscriber. If its
# snapshot is fixed it cannot see the backfill, so it fails and tries again.
permutation early_rc early_append admin_begin subscribe late_rc late_append early_append early_commit backfill admin_commit late_commit stored
permutation early_rr early_append admin_begin subscribe late_rr late_append early_append early_commit backfill admin_commit late_commit late_rr late_append late_commit stored
permutation early_ser early_append admin_begin subscribe late_ser late_append early_append early_commit backfill admin_commit late_commit late_ser late_append late_commit stored

# A write in a savepoint counts.
permutation early_rc early_savepoint early_append early_release admin_begin subscribe early_commit backfill admin_commit stored
permutation early_rr early_savepoint early_append early_release admin_begin subscribe early_commit backfill admin_commit stored
permutation early_ser early_savepoint early_append early_release admin_begin subscribe early_commit backfill admin_commit stored

# If the subscriber rolls back, the held writer goes on and calls nothing.
permutation admin_begin subscribe late_rc late_append admin_rollback late_commit stored
permutation admin_begin subscribe late_rr late_append admin_rollback late_commit stored
permutation admin_begin subscribe late_ser late_append admin_rollback late_commit stored

# Readers neither hold the subscriber nor are held.
permutation early_append late_rc late_read admin_begin subscribe late_read late_commit backfill admin_commit stored
permutation early_append late_rr late_read admin_begin subscribe late_read late_commit backfill admin_commit stored
permutation early_append late_ser late_read admin_begin subscribe late_read late_commit backfill admin_commit stored
