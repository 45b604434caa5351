# A committed subscription governs the very next write, also in a backend that
# has cached the subscriptions and under a snapshot that cannot see it.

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

session writer
step writer_rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step writer_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step writer_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step warm_up { DO $$ BEGIN ASSERT syncsub_execute('s', jsonb_build_object('type', 'Before')) = 1; END $$; }
step snapshot { SELECT syncsub_stream_version('s'), count(*) FROM syncsub_subscriptions; }
step append { DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'After')); END $$; }
step writer_commit { COMMIT; }
step stored { TABLE stored; }

session admin
step subscribe { DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note'); END $$; }
step narrow { DO $$ BEGIN PERFORM syncsub_subscribe('notes', 'note', filter => 'stream_version > 2', replace => true); END $$; }

# A warm backend.
permutation warm_up subscribe writer_rc append writer_commit stored
permutation warm_up subscribe writer_rr append writer_commit stored
permutation warm_up subscribe writer_ser append writer_commit stored

# An old snapshot, with a cold cache and a warm one. A fixed one cannot run the
# new subscription, so the write fails and is tried again.
permutation writer_rc snapshot subscribe append writer_commit stored
permutation writer_rr snapshot subscribe append writer_commit writer_rr append writer_commit stored
permutation writer_ser snapshot subscribe append writer_commit writer_ser append writer_commit stored
permutation warm_up writer_rc snapshot subscribe append writer_commit stored
permutation warm_up writer_rr snapshot subscribe append writer_commit writer_rr append writer_commit stored
permutation warm_up writer_ser snapshot subscribe append writer_commit writer_ser append writer_commit stored

# A replaced definition: version 2 no longer matches, version 3 does.
permutation subscribe warm_up writer_rc snapshot narrow append append writer_commit stored
permutation subscribe warm_up writer_rr snapshot narrow append writer_commit writer_rr append writer_commit stored
permutation subscribe warm_up writer_ser snapshot narrow append writer_commit writer_ser append writer_commit stored
