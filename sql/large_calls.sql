-- A call of 100,000 events is as atomic and as ordered as a call of one.
CREATE EXTENSION syncsub;
CREATE SEQUENCE delivered;
CREATE FUNCTION check_order(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF e.stream_version <> nextval('delivered') THEN RAISE 'out of order'; END IF;
  IF e.stream_id = 'failing' AND e.stream_version = 100000 THEN RAISE 'the last one fails'; END IF;
END $$;
SELECT syncsub_subscribe('check_order', 'check_order');
CREATE TEMP TABLE batch AS
SELECT jsonb_agg(jsonb_build_object('type', 'T', 'data', n)) AS events FROM generate_series(1, 100000) n;

SELECT syncsub_execute('whole', events) FROM batch;
SELECT count(*), bool_and(stream_version = data::bigint) AS in_order, currval('delivered') AS delivered
FROM syncsub_read('whole');

-- A failure on the last event leaves none.
ALTER SEQUENCE delivered RESTART;
\set VERBOSITY terse
SELECT syncsub_execute('failing', events) FROM batch;
SELECT count(*) FROM syncsub_events WHERE stream_id = 'failing';

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP SEQUENCE delivered;
