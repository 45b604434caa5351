-- syncsub_replaying() is false only for an event's first delivery, unless it was imported.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

-- The handler counts each type's deliveries, and those that were first ones. It fails
-- on the types in "poison", with the SQLSTATE given there. The reset keeps "firsts".
CREATE TABLE counts (type text PRIMARY KEY, handled integer, firsts integer);
CREATE TABLE poison (type text, code text DEFAULT '22012');
CREATE VIEW counted AS TABLE counts ORDER BY type;
CREATE FUNCTION tally(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  code text := (SELECT p.code FROM poison p WHERE p.type = e.type);
BEGIN
  INSERT INTO counts AS c VALUES (e.type, 1, (NOT syncsub_replaying())::integer)
  ON CONFLICT (type) DO UPDATE SET handled = c.handled + 1, firsts = c.firsts + excluded.firsts;
  IF code IS NOT NULL THEN RAISE 'refused' USING ERRCODE = code; END IF;
END $$;
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'UPDATE counts SET handled = 0';
CREATE FUNCTION write(type text) RETURNS bigint RETURN syncsub_execute(type, jsonb_build_object('type', type));
CREATE PROCEDURE start_afresh() LANGUAGE sql AS $$ SELECT syncsub_cancel('p'), syncsub_truncate(); DELETE FROM counts $$;
\i sql/fixtures/missed_view.sql

-- It is false outside handlers.
SELECT syncsub_replaying();

-- Two events are delivered, one is forgotten, and one is missed for each reason but "rebuilding".
SELECT syncsub_subscribe('p', 'tally', on_error => 'skip');
\i sql/fixtures/every_miss.sql
SELECT type, reason FROM missed;

-- A catch-up is the first delivery of each miss but the imported one.
CALL syncsub_catch_up('p');
TABLE counted;

-- A rebuild then repeats everything, and takes the forgotten event for a repeat.
CALL syncsub_rebuild('p', 'wipe');
TABLE counted;

-- A rebuild in place of the catch-up ends in the same counts.
CALL start_afresh();
SELECT syncsub_subscribe('p', 'tally', on_error => 'skip');
\i sql/fixtures/every_miss.sql
CALL syncsub_rebuild('p', 'wipe');
TABLE counted;

-- An event that is written during a rebuild is new, also if the rebuild starts again.
CALL start_afresh();
SELECT write('Earlier'), syncsub_subscribe('p', 'tally'), write('Live');
INSERT INTO poison VALUES ('Live');
CALL syncsub_rebuild('p', 'wipe');
SELECT write('Meanwhile');
SELECT type, reason FROM missed;
DELETE FROM poison;
CALL syncsub_rebuild('p', 'wipe');
TABLE counted;

-- A repeat that is skipped stays a repeat, for a catch-up and for another rebuild.
SELECT syncsub_subscribe('p', 'tally', on_error => 'skip', replace => true);
INSERT INTO poison VALUES ('Live');
CALL syncsub_rebuild('p', 'wipe');
CALL syncsub_catch_up('p');
SELECT type, reason FROM missed;
DELETE FROM poison;
CALL syncsub_catch_up('p');
TABLE counted;
INSERT INTO poison VALUES ('Live');
CALL syncsub_rebuild('p', 'wipe');
DELETE FROM poison;
CALL syncsub_rebuild('p', 'wipe');
TABLE counted;

-- For an asynchronous subscription, its failures and all beyond its checkpoint are new.
CALL start_afresh();
INSERT INTO poison VALUES ('Failed');
SELECT write('Earlier'), syncsub_subscribe('p', 'tally', mode => 'async', on_error => 'skip'), write('Failed'), write('Seen');
SELECT syncsub_wait('p', timeout => '30s');
DELETE FROM poison;
SELECT syncsub_pause('p'), write('Unseen');
CALL syncsub_rebuild('p', 'wipe');
SELECT syncsub_wait('p', timeout => '30s');
TABLE counted;

-- A rebuild that is cut short and started again still knows the old checkpoint.
SELECT syncsub_subscribe('p', 'tally', mode => 'async', replace => true), syncsub_pause('p'), write('Waiting');
INSERT INTO poison VALUES ('Seen');
CALL syncsub_rebuild('p', 'wipe');
DELETE FROM poison;
CALL syncsub_rebuild('p', 'wipe');
TABLE counted;

-- In an asynchronous replay, the events since subscribing are new.
CALL start_afresh();
SELECT write('Earlier'), syncsub_subscribe('p', 'tally', mode => 'async', replay => true), write('Later');
SELECT syncsub_wait('p', timeout => '30s');
TABLE counted;

-- In a rebuild a handler may write for a first delivery, so each event gets one receipt.
CALL start_afresh();
CREATE FUNCTION acknowledge(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  SELECT tally(e);
  SELECT syncsub_execute('receipts', jsonb_build_object('type', 'Receipt', 'subject', e.type))
  WHERE e.type <> 'Receipt' AND NOT syncsub_replaying();
$$;
SELECT syncsub_subscribe('p', 'acknowledge'), write('Live'), syncsub_pause('p'), write('Paused');
CALL syncsub_rebuild('p', 'wipe');
CALL syncsub_rebuild('p', 'wipe');
SELECT subject FROM syncsub_read('receipts');
TABLE counted;

-- It may not write for a repeat.
CREATE OR REPLACE FUNCTION acknowledge(e syncsub_event) RETURNS void LANGUAGE sql AS $$ SELECT write('Receipt') $$;
CALL syncsub_rebuild('p', 'wipe');

DROP EXTENSION syncsub CASCADE;
DROP TABLE counts, poison CASCADE;
DROP ROUTINE wipe, start_afresh;
