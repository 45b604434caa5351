-- Bad input is refused with 22023, naming the event, the key and the cause.
CREATE EXTENSION syncsub;
CREATE FUNCTION refusal(events jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  detail text;
  hint text;
BEGIN
  PERFORM syncsub_execute('s', events);
  RETURN 'accepted';
EXCEPTION WHEN invalid_parameter_value THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
  RETURN concat_ws(E'\n', SQLERRM, 'DETAIL: ' || nullif(detail, ''), 'HINT: ' || nullif(hint, ''));
END $$;
\pset format unaligned
\pset tuples_only on

-- Events are an object or an array of objects.
SELECT refusal('null');
SELECT refusal('42');
SELECT refusal('"Deposited"');
SELECT refusal('[{"type": "T"}, null]');
SELECT refusal('[[{"type": "T"}]]');

-- JSON that was encoded twice is recognised.
SELECT refusal(to_jsonb('{"type": "T"}'::text));
SELECT refusal(to_jsonb('[{"type": "T"}]'::text));
SELECT refusal(to_jsonb(ARRAY['{"type": "T"}']));

-- An unknown key is named, with a hint if it is a near miss.
SELECT refusal('{"type": "T", "colour": "red"}');
SELECT refusal('{"Type": "T"}');
SELECT refusal('{"type": "T", "payload": {}}');
SELECT refusal('{"type": "T", "stream_version": 1}');
SELECT refusal('{"type": "T", "": 1}');

-- The type is required.
SELECT refusal('{}');
SELECT refusal('{"type": null}');
SELECT refusal('[{"type": "T"}, {"type": "T"}, {"data": 1}]');

-- Names are strings, and not empty.
SELECT refusal('{"type": "T"}' || jsonb_build_object(key, value))
FROM unnest('{type,id,source,subject}'::text[]) key, jsonb_array_elements('[7, ""]') value
ORDER BY key, value;

-- Metadata is an object.
SELECT refusal('{"type": "T", "metadata": []}');
SELECT refusal('{"type": "T", "metadata": "{}"}');

-- Tags are an array of such names.
SELECT refusal('{"type": "T", "tags": "a"}');
SELECT refusal('{"type": "T", "tags": {"a": "b"}}');
SELECT refusal('{"type": "T", "tags": ["a", 1]}');
SELECT refusal('{"type": "T", "tags": [null]}');
SELECT refusal('{"type": "T", "tags": [["a"]]}');
SELECT refusal('{"type": "T", "tags": [""]}');

-- A time is ISO 8601 with an offset, and exists.
SELECT refusal('{"type": "T", "time": 1704164645}');
SELECT refusal('{"type": "T", "time": "2024-01-02T03:04:05"}');
SELECT refusal('{"type": "T", "time": "2023-02-29T03:04:05Z"}');
SELECT t, refusal(jsonb_build_object('type', 'T', 'time', t)) <> 'accepted' AS refused
FROM unnest('{"", now, infinity, 2024-01-02, 01/02/2024 03:04:05+00, 2024-01-02T03:04:05 EST,
  2024-13-02T03:04:05Z, 2024-01-02T25:04:05Z, 2024-01-02T03:04:05+99:00, 2024-01-02T03:04:05Zx}'::text[]) t;

-- None of these calls stored anything, not even their good events.
SELECT count(*) FROM syncsub_events;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP FUNCTION refusal;
