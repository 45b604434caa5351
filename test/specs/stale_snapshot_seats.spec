# A required, exclusive rule sells its one seat once, also to a buyer whose
# snapshot is older than the projection that the rule reads.

setup
{
	CREATE EXTENSION syncsub;
	CREATE TABLE sold (buyer text);
	CREATE FUNCTION one_seat(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		IF EXISTS (TABLE sold) THEN RAISE 'sold out'; END IF;
		INSERT INTO sold VALUES (e.stream_id);
	END $$;
	CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM sold';
	CREATE PROCEDURE buy(buyer text) LANGUAGE sql AS $$ SELECT syncsub_execute(buyer, jsonb_build_object('type', 'Sold')) $$;
	CALL buy('first');
}

teardown
{
	SET client_min_messages = warning;
	DROP EXTENSION syncsub CASCADE;
	DROP TABLE sold;
	DROP ROUTINE wipe, buy;
}

session buyer
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM 1; END $$; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step buy { CALL buy('second'); }
step commit { COMMIT; }
step check { TABLE sold; }

session admin
setup { SET client_min_messages = warning; }
step subscribe { DO $$ BEGIN PERFORM syncsub_subscribe('seats', 'one_seat', required => true, exclusive => true); END $$; }
step backfill { INSERT INTO sold SELECT stream_id FROM syncsub_events; }
step rebuild { CALL syncsub_rebuild('seats', 'wipe'); }

# The first sale reaches the projection by a backfill, or by a rebuild.
permutation rc subscribe backfill buy commit rc buy commit check
permutation rr subscribe backfill buy commit rr buy commit check
permutation ser subscribe backfill buy commit ser buy commit check
permutation subscribe rc rebuild buy commit rc buy commit check
permutation subscribe rr rebuild buy commit rr buy commit check
permutation subscribe ser rebuild buy commit ser buy commit check
