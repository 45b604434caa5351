# A best-effort side effect that has waited for an erasure cannot read the erased
# text from the store, whatever the isolation level of its write.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE copies (data jsonb);
	CREATE FUNCTION effect(events syncsub_event[]) RETURNS void LANGUAGE sql AS $$
		INSERT INTO copies SELECT data FROM syncsub_read('old');
	$$;
	DO $$ BEGIN PERFORM syncsub_execute('old', jsonb_build_object('type', 'T', 'data', 'secret')); END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE copies;
}

session w
step rc { SET default_transaction_isolation = 'read committed'; }
step rr { SET default_transaction_isolation = 'repeatable read'; }
step ser { SET default_transaction_isolation = 'serializable'; }
step write { CALL syncsub_execute_best_effort('new', jsonb_build_object('type', 'T'), side_effect => 'effect'); }
teardown { RESET default_transaction_isolation; }

session e
step redact { BEGIN; SELECT syncsub_redact(1, jsonb_build_object('data', 'erased')); }
step commit { DELETE FROM copies; COMMIT; }
step copies { TABLE copies; }

permutation rc redact write commit copies
permutation rr redact write commit copies
permutation ser redact write commit copies
