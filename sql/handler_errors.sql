-- A handler's error reaches the caller and undoes the whole call.
CREATE EXTENSION syncsub;
CREATE TABLE work (type text);
CREATE FUNCTION work(e syncsub_event) RETURNS void LANGUAGE sql AS 'INSERT INTO work VALUES (e.type)';
CREATE FUNCTION guard(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF e.type = 'Bad' THEN
    RAISE 'not allowed' USING ERRCODE = 'AB123', DETAIL = 'Its own detail.', HINT = 'Its own hint.';
  END IF;
END $$;
SELECT syncsub_subscribe('a', 'work'), syncsub_subscribe('b', 'guard'), syncsub_subscribe('c', 'work');
\set batch '[{"type": "First"}, {"type": "Bad"}, {"type": "Third"}]'

-- The error is unchanged, but for a line naming the subscription and the event.
SELECT syncsub_execute('s', :'batch');
\echo :SQLSTATE
SELECT (SELECT count(*) FROM syncsub_events) AS events, (SELECT count(*) FROM work) AS work;

-- After a rollback to a savepoint the transaction goes on, with nothing left over.
\set VERBOSITY sqlstate
BEGIN;
SELECT syncsub_execute('s', '{"type": "Before"}');
SAVEPOINT s;
SELECT syncsub_execute('s', :'batch');
ROLLBACK TO s;
SELECT syncsub_execute('s', '{"type": "After"}', 1);
COMMIT;
SELECT type, count(*) FROM work GROUP BY 1 ORDER BY 1;

-- An array handler's error does the same.
CREATE FUNCTION refuse(events syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE unique_violation USING MESSAGE = 'no batches'; END $$;
SELECT syncsub_subscribe('d', 'refuse', '{Batch}');
\set VERBOSITY default
SELECT syncsub_execute('s', '[{"type": "Batch"}, {"type": "Batch"}]');
\echo :SQLSTATE

-- A handler cannot commit the write behind the caller's back.
CREATE FUNCTION commits(e syncsub_event) RETURNS void LANGUAGE plpgsql AS 'BEGIN COMMIT; END';
SELECT syncsub_subscribe('e', 'commits', '{Commit}');
\set VERBOSITY sqlstate
SELECT syncsub_execute('s', '{"type": "Commit"}');

SELECT stream_version, type FROM syncsub_read('s');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP TABLE work;
