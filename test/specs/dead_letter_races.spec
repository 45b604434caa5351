# A dead letter is forgotten or erased while workers go on with its stream.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE seen AS SELECT '' AS types;
	CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		ASSERT e.type <> 'Bad', e.data;
		UPDATE seen SET types = types || e.type;
	END $$;
	CREATE PROCEDURE write(type text) LANGUAGE sql AS $$
		SELECT syncsub_execute('s', jsonb_build_object('type', type, 'data', 'secret'))
	$$;
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE seen;
	DROP PROCEDURE write;
}

session writer
step subscribe
{
	DO $$ BEGIN
		PERFORM syncsub_subscribe('p', 'note', mode => 'async', replay => true);
		PERFORM syncsub_configure('p', jsonb_build_object('partitions', 2, 'max_attempts', 1));
	END $$;
}
step bad { CALL write('Bad'); }
step a { CALL write('A'); }
step b { CALL write('B'); }
step settle { DO $$ BEGIN ASSERT syncsub_wait('p', timeout => '30s'); END $$; }
step outcome { SELECT types, ARRAY(SELECT concat_ws(' ', reason, error) FROM syncsub_missed ORDER BY global_position) AS missed FROM seen; }

session operator
step begin { BEGIN; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM FROM seen; END $$; }
step forget { SELECT syncsub_forget_missed('p', ARRAY[1]); }
step redact { SELECT syncsub_redact(1, jsonb_build_object('data', 'erased')); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

# Events that are held behind an uncommitted forgetting are freed by its commit.
permutation subscribe bad settle begin forget a settle outcome commit b settle outcome
permutation subscribe bad settle begin forget a settle rollback b settle outcome
permutation subscribe bad settle snapshot a settle forget commit settle outcome

# An erasure whose snapshot cannot see the error fails, and so overlooks none.
permutation bad snapshot subscribe settle redact rollback outcome redact outcome
permutation subscribe settle bad settle snapshot a settle redact rollback redact outcome
