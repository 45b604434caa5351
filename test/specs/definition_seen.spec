# A committed definition applies to the next call, also in a transaction that is
# open and has a fixed snapshot. Nobody waits for one that is not committed.

setup
{
	CREATE EXTENSION syncsub;
	CREATE FUNCTION renew(data jsonb) RETURNS jsonb IMMUTABLE RETURN CASE WHEN data = '1' THEN '100'::jsonb END;
	DO $$ BEGIN PERFORM syncsub_execute('s', jsonb_build_object('type', 'T', 'data', 1)); END $$;
}

teardown
{
	DROP EXTENSION syncsub;
	DROP FUNCTION renew;
}

session d
step d_begin { BEGIN; }
step define { SELECT syncsub_define('T', '$ >= 100', 'renew'); }
step remove { SELECT syncsub_define('T', NULL); }
step d_commit { COMMIT; }

session u
step begin { BEGIN; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step read { SELECT data FROM syncsub_read('s', 0, 1); }
step write { SELECT syncsub_execute('s', jsonb_build_object('type', 'T', 'data', 2)); }
step u_remove { SELECT syncsub_define('T', NULL); }
step end { COMMIT; }

permutation begin d_begin define read write d_commit read write end
permutation repeatable read define read remove read write end

# A removal does not pass over a definition that its snapshot lacks.
permutation repeatable read define u_remove end
