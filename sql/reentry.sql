-- A handler may append. Every subscription still gets each event once, in
-- position order, and is not entered while it is running.
CREATE EXTENSION syncsub;
CREATE FUNCTION a(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'a: %', e.type; END $$;
CREATE FUNCTION b(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE 'b: %', e.type;
  IF e.data ? 'b' THEN
    RAISE NOTICE 'b: appended version %', syncsub_execute(e.stream_id, e.data->'b');
  END IF;
END $$;
CREATE FUNCTION c(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE 'c: %', e.type;
  IF e.data ? 'c' THEN
    RAISE NOTICE 'c: appended version %', syncsub_execute(e.stream_id, e.data->'c');
  END IF;
END $$;
SELECT syncsub_subscribe(id, id::regproc) FROM unnest('{a,b,c}'::text[]) id;

-- The nested call brings a and c up to date before it returns; b follows.
-- The outer call returns the version of its own last event.
SELECT syncsub_execute('s', '[{"type": "e1", "data": {"b": {"type": "e3"}}}, {"type": "e2"}]');
SELECT stream_version, type FROM syncsub_read('s');

-- With b and c both running, only a is served by the innermost call.
SELECT syncsub_execute('t', '{"type": "e1", "data": {"b": {"type": "e2"}, "c": {"type": "e3"}}}');

-- One subscription can start a chain of its own events.
SELECT syncsub_execute('u', '{"type": "e1", "data": {"b": {"type": "e2", "data": {"b": {"type": "e3"}}}}}');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
