-- A handler receives events exactly as they are stored.
CREATE EXTENSION syncsub;
CREATE TABLE seen (event syncsub_event, readable boolean);
CREATE FUNCTION remember(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  INSERT INTO seen VALUES (e, EXISTS (SELECT FROM syncsub_events WHERE global_position = e.global_position))
$$;
SELECT syncsub_execute('s', '[{"type": "Earlier"}, {"type": "Earlier"}]');
SELECT syncsub_subscribe('remember', 'remember');

-- Bare, full, and with several megabytes that do not compress.
SELECT syncsub_execute('s', jsonb_build_array(
  '{"type": "Bare"}'::jsonb,
  '{"type": "Full", "data": [1], "metadata": {"a": 1}, "tags": ["x", "y"], "id": "i", "source": "o",
    "subject": "u", "time": "2024-01-02T03:04:05Z"}'::jsonb,
  jsonb_build_object('type', 'Large', 'data', string_agg(md5(n::text), ''))))
FROM generate_series(1, 125000) n;
SELECT (event).stream_version, (event).type, length((event).data #>> '{}'),
       to_jsonb(event) = to_jsonb(e) AS as_stored, readable
FROM seen LEFT JOIN syncsub_events e ON e.global_position = (event).global_position ORDER BY 1;

-- What one handler does to its argument, or returns, affects nothing else.
CREATE FUNCTION meddle(e syncsub_event) RETURNS syncsub_event LANGUAGE plpgsql AS $$
BEGIN e.type := 'Changed'; e.tags[1] := 'changed'; RETURN e; END $$;
SELECT syncsub_subscribe('meddle', 'meddle');
TRUNCATE seen;
SELECT syncsub_execute('t', '{"type": "Original", "tags": ["original"]}');
SELECT (event).type, (event).tags, e.type, e.tags FROM seen, syncsub_read('t') e;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP TABLE seen;
