-- A skipping handler does not swallow another's error on an outer event, even
-- one that would go away once its own work is undone.
CREATE EXTENSION syncsub;
CREATE TABLE marks ();
CREATE FUNCTION marks_and_appends(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO marks DEFAULT VALUES;
  PERFORM syncsub_execute(e.stream_id, '{"type": "Nested"}');
END $$;
CREATE FUNCTION minds_marks(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM marks) THEN RAISE 'refused %', e.type; END IF;
END $$;
SELECT syncsub_subscribe('a', 'marks_and_appends', '{Outer}', on_error => 'skip'),
       syncsub_subscribe('b', 'minds_marks', '{Outer}');

\set VERBOSITY terse
SELECT syncsub_execute('s', '{"type": "Outer"}');
SELECT syncsub_stream_version('s');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP TABLE marks;
