-- A handler that catches an error undoes its nested events. Deliveries of
-- outer events that were undone with them are made again.
CREATE EXTENSION syncsub;
CREATE TABLE calls (n serial, subscription text, types text);
CREATE VIEW kept AS
SELECT subscription, string_agg(types, ' ' ORDER BY n) AS received FROM calls GROUP BY 1 ORDER BY 1;

CREATE FUNCTION attempt(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO calls VALUES (DEFAULT, 'attempt', e.type);
  FOR i IN 0 .. coalesce(jsonb_array_length(e.data), 0) - 1 LOOP
    BEGIN
      PERFORM syncsub_execute(e.stream_id, jsonb_build_object('type', e.data->i));
      IF e.data->>i = 'Regretted' THEN RAISE 'regretted'; END IF;
    EXCEPTION WHEN raise_exception THEN
      RAISE NOTICE 'caught: %', SQLERRM;
    END;
  END LOOP;
END $$;
CREATE FUNCTION batch(events syncsub_event[]) RETURNS void LANGUAGE sql AS $$
  INSERT INTO calls (subscription, types) SELECT 'batch', array_agg(type)::text FROM unnest(events)
$$;
CREATE FUNCTION guard(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO calls VALUES (DEFAULT, 'guard', e.type);
  IF e.type = 'Bad' THEN RAISE 'refused version %', e.stream_version; END IF;
END $$;
SELECT syncsub_subscribe(id, id::regproc) FROM unnest('{attempt,batch,guard}'::text[]) id;

-- Another subscription refuses the nested event.
SELECT syncsub_execute('s', '[{"type": "e1", "data": ["Bad"]}, {"type": "e2"}]');
TABLE kept;
TRUNCATE calls;

-- The nested call succeeds, and the handler rolls it back afterwards.
SELECT syncsub_execute('t', '[{"type": "e1", "data": ["Regretted"]}, {"type": "e2"}]');
TABLE kept;
TRUNCATE calls;

-- Attempts that fail do not disturb those around them.
SELECT syncsub_execute('u', '[{"type": "e1", "data": ["Bad", "e3", "Regretted", "e4"]},
  {"type": "e2", "data": ["e5", "Bad"]}]');
TABLE kept;
TRUNCATE calls;

-- Catching cannot hide the refusal of an outer event: it is delivered again.
\set VERBOSITY terse
SELECT syncsub_execute('v', '[{"type": "e1", "data": ["e3"]}, {"type": "Bad"}]');
TABLE kept;

SELECT stream_id, string_agg(stream_version || ':' || type, ' ' ORDER BY global_position) AS stored
FROM syncsub_events GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP TABLE calls CASCADE;
