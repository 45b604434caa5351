# Whatever writers do during a rebuild, the handler gets each event once after
# the reset. Session g holds the replay at the first event.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen (n serial, type text);
	CREATE TABLE gate ();
	CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM seen';
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		IF syncsub_replaying() THEN LOCK gate IN SHARE MODE; END IF;
		INSERT INTO seen (type) VALUES (e.type);
	END $$;
	DO $$ BEGIN PERFORM syncsub_subscribe('p', 'note'); END $$;
}
setup { DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'Old')); END $$; }

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen, gate;
	DROP FUNCTION wipe;
}

session w
step w_begin { BEGIN; }
step w_append { SELECT syncsub_execute('s', jsonb_build_object('type', 'New')); }
step w_commit { COMMIT; }
step w_rollback { ROLLBACK; }

session g
step g_close { BEGIN; LOCK gate; }
step g_open { COMMIT; }

session r
setup { SET client_min_messages = warning; SET statement_timeout = '20s'; }
step r_rebuild { CALL syncsub_rebuild('p', 'wipe'); }
step r_check { SELECT state, missed, ARRAY(SELECT type FROM seen ORDER BY n) AS seen FROM syncsub_status; }

session q
setup { SET client_min_messages = warning; SET statement_timeout = '20s'; }
step q_rebuild { CALL syncsub_rebuild('p', 'wipe'); }

# The reset waits for a writer that has already run the handler.
permutation w_begin w_append r_rebuild w_commit r_check
permutation w_begin w_append r_rebuild w_rollback r_check

# A writer does not wait for the replay.
permutation g_close r_rebuild w_append g_open r_check

# The end waits for a writer that began during the replay.
permutation g_close r_rebuild w_begin w_append g_open w_commit r_check

# A second rebuild starts over and fails the first.
permutation w_begin w_append r_rebuild(q_rebuild) q_rebuild w_commit r_check
