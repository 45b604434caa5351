-- A filter picks events by any column.
CREATE EXTENSION syncsub;
CREATE FUNCTION show(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'matched % %', e.type, e.data; END $$;

-- By stream and payload. NULL is no match.
SELECT syncsub_subscribe('f', 'show', filter => $$stream_id LIKE 'account-%' AND data @@ '$.amount > 100'$$);
\set amounts '[{"type": "T", "data": {"amount": 100}}, {"type": "T", "data": {"amount": 101}}, {"type": "T"}]'
SELECT syncsub_execute('account-1', :'amounts'), syncsub_execute('order-1', :'amounts');

-- By the columns that the store fills in, and the rest. A comment may end it.
SET client_min_messages = error;
SELECT syncsub_subscribe('f', 'show', replace => true, filter => $$
  stream_version = 2 AND global_position > 0 AND time = recorded_at AND id IS NOT NULL AND source = 'syncsub'
  AND 'x' = ANY (tags) AND metadata ? 'k' AND upper(subject) IN ('A', 'B') -- the second only$$);
RESET client_min_messages;
SELECT syncsub_execute('columns', jsonb_agg(
  '{"type": "T", "tags": ["x"], "metadata": {"k": 1}, "subject": "a"}' || jsonb_build_object('data', n)))
FROM generate_series(1, 3) n;

-- Types are tested first, so the filter never meets another type's payload.
SET client_min_messages = error;
SELECT syncsub_subscribe('f', 'show', '{Number}', $$(data #>> '{}')::int > 0$$, replace => true);
RESET client_min_messages;
SELECT syncsub_execute('mixed', '[{"type": "Word", "data": "one"}, {"type": "Number", "data": 1}]');

-- A filter that raises fails the write, as its handler would.
SELECT syncsub_execute('mixed', '{"type": "Number", "data": "one"}');
\echo :SQLSTATE
SELECT syncsub_stream_version('mixed');

-- Constants keep the meaning that they had for the subscriber: here 1 February
-- in Tokyo, a day and two hours back, a backslash and all the digits.
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = 'sql_standard';
SET extra_float_digits = -10;
SET client_min_messages = error;
SELECT syncsub_subscribe('f', 'show', replace => true, filter => $$
  time = '01/02/2024 09:00' OR time - '2024-06-02 02:00Z' = interval '-1 2:00:00'
  OR subject = 'a\b' OR (metadata->>'x')::float8 = '0.123456789012'::float8$$);
RESET client_min_messages;
\c
SET TimeZone = 'America/New_York';
SET DateStyle = 'SQL, MDY';
SET standard_conforming_strings = off;
SELECT syncsub_execute('settings', $$[
  {"type": "Right", "data": "date", "time": "2024-02-01T00:00:00Z"},
  {"type": "Wrong", "data": "date order", "time": "2024-01-02T00:00:00Z"},
  {"type": "Wrong", "data": "zone", "time": "2024-02-01T14:00:00Z"},
  {"type": "Right", "data": "interval", "time": "2024-06-01T00:00:00Z"},
  {"type": "Wrong", "data": "interval", "time": "2024-06-01T04:00:00Z"},
  {"type": "Right", "data": "backslash", "subject": "a\\b"},
  {"type": "Wrong", "data": "backspace", "subject": "a\b"},
  {"type": "Right", "data": "digits", "metadata": {"x": 0.123456789012}},
  {"type": "Wrong", "data": "digits", "metadata": {"x": 0.12346}}]$$);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
