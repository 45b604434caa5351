# Replacing a subscription with an identical definition takes no lock, so every
# deploy can declare it again. A changed definition locks as a new one does.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (stream_id text, stream_version bigint, type text);
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO seen VALUES (e.stream_id, e.stream_version, e.type) $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note', ARRAY['A', 'B'], 'stream_version > 0'); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen;
}

session writer
setup { SET lock_timeout = '10s'; }
step writer_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step writer_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step writer_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step append_a { SELECT syncsub_execute('s', jsonb_build_object('type', 'A')); }
step append_b { SELECT syncsub_execute('s', jsonb_build_object('type', 'B')); }
step writer_commit { COMMIT; }
step stored
{
	SELECT stream_id, stream_version, type,
		(SELECT count(*) FROM seen s
		 WHERE (s.stream_id, s.stream_version, s.type) = (e.stream_id, e.stream_version, e.type)) AS handled
	FROM syncsub_events e ORDER BY global_position;
}

session admin
setup { SET lock_timeout = '10s'; }
step admin_begin { BEGIN; }
step same { SELECT syncsub_subscribe('notes', 'note', ARRAY['A', 'B'], 'stream_version > 0', replace => true); }
step only_b { SELECT syncsub_subscribe('notes', 'note', ARRAY['B'], 'stream_version > 0', replace => true); }
step admin_commit { COMMIT; }

session rival
setup { SET lock_timeout = '10s'; }
step rival_same { SELECT syncsub_subscribe('notes', 'note', ARRAY['A', 'B'], 'stream_version > 0', replace => true); }

# Identical: it waits for no writer, and holds neither writers nor other deploys.
permutation writer_rc append_a admin_begin same rival_same writer_commit writer_rc append_b writer_commit admin_commit stored
permutation writer_rr append_a admin_begin same rival_same writer_commit writer_rr append_b writer_commit admin_commit stored
permutation writer_ser append_a admin_begin same rival_same writer_commit writer_ser append_b writer_commit admin_commit stored

# Changed: it waits for the open writer, and the held one obeys the change. To run
# the changed subscription, a fixed snapshot must be newer than the change.
permutation writer_rc append_a admin_begin only_b writer_commit writer_rc append_a admin_commit append_b writer_commit stored
permutation writer_rr append_a admin_begin only_b writer_commit writer_rr append_a admin_commit writer_commit writer_rr append_b writer_commit stored
permutation writer_ser append_a admin_begin only_b writer_commit writer_ser append_a admin_commit writer_commit writer_ser append_b writer_commit stored
