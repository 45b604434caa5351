# A client may pass its own last position as after_position while a match at a
# lower one is uncommitted. The write waits for that match, and fails if it commits.

setup
{
	CREATE EXTENSION syncsub;
	CREATE PROCEDURE write(tag text) LANGUAGE sql
		AS $$ SELECT syncsub_dcb_execute(jsonb_build_object('type', 'A', 'tags', ARRAY[tag])) $$;
	CREATE FUNCTION claim() RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		RETURN 'position ' || syncsub_dcb_execute(
			jsonb_build_object('type', 'A', 'tags', ARRAY['name']), jsonb_build_array(jsonb_build_object('tags', ARRAY['name'])),
			(SELECT max(global_position) FROM syncsub_events));
	EXCEPTION WHEN OTHERS THEN
		RETURN 'SQLSTATE ' || SQLSTATE;
	END $$;
}

teardown
{
	DROP ROUTINE write, claim;
	DROP EXTENSION syncsub;
}

session a
step a_match { BEGIN; CALL write('name'); }
step a_other { BEGIN; CALL write('other'); }
step a_redact { BEGIN; DO $$ BEGIN ASSERT syncsub_redact(1, jsonb_build_object('data', 'erased')); END $$; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_match { BEGIN; CALL write('name'); }
step b_commit { COMMIT; }
step b_rollback { ROLLBACK; }

session client
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step own { CALL write('own'); }
step old_match { CALL write('name'); }
step many_old_matches { DO $$ BEGIN FOR n IN 1..20 LOOP CALL write('name'); END LOOP; END $$; }
step claim { SELECT claim(); }
step commit { COMMIT; }

# There is one late match. A fixed snapshot cannot see it, and gets 40001.
permutation a_match own claim a_commit
permutation a_match own claim a_rollback
permutation a_match own rr claim a_commit commit
permutation a_match own rr claim a_rollback commit
permutation a_match own ser claim a_commit commit
permutation a_match own ser claim a_rollback commit

# Of two, either one fails the write, whichever ends first.
permutation a_match b_match own claim a_commit b_rollback
permutation a_match b_match own claim a_rollback b_commit
permutation a_match b_match own claim b_commit a_rollback
permutation a_match b_match own claim b_rollback a_commit
permutation a_match b_match own claim b_rollback a_rollback

# It is found among committed matches, which are no conflict themselves.
permutation many_old_matches a_match many_old_matches claim a_commit
permutation many_old_matches a_match many_old_matches claim a_rollback

# The write waits neither for an event that does not match, nor for a redaction of an old match.
permutation a_other own claim a_commit
permutation old_match a_redact claim a_commit
