-- Input at a limit is stored, and input beyond it is refused with 54000.
CREATE EXTENSION syncsub;
\set VERBOSITY sqlstate

-- Names have at most 1,000 bytes. These do not compress, yet fit the indexes.
SELECT left(string_agg(md5(n::text), ''), 1000) AS longest, repeat('é', 500) || 'x' AS too_long
FROM generate_series(1, 32) n \gset
SELECT syncsub_execute(:'longest', jsonb_build_object('type', :'longest', 'id', :'longest',
  'source', reverse(:'longest'), 'subject', :'longest', 'tags', ARRAY[reverse(:'longest')]));
SELECT length(type) AS type, length(id) AS id, length(source) AS source, length(subject) AS subject,
       length(tags[1]) AS tag
FROM syncsub_read(:'longest');
SELECT syncsub_execute(:'too_long', '{"type": "T"}');
SELECT syncsub_execute('s', jsonb_build_object('type', :'too_long'));
SELECT syncsub_execute('s', jsonb_build_object('type', 'T', 'id', :'too_long'));
SELECT syncsub_execute('s', jsonb_build_object('type', 'T', 'source', :'too_long'));
SELECT syncsub_execute('s', jsonb_build_object('type', 'T', 'tags', ARRAY[:'too_long']));

-- An event has at most 100 tags.
SELECT syncsub_execute('s', jsonb_build_object('type', 'T', 'tags', array_agg(n::text))) FROM generate_series(1, 100) n;
SELECT syncsub_execute('s', jsonb_build_object('type', 'T', 'tags', array_agg(n::text))) FROM generate_series(1, 101) n;

-- A call has at most 1,000,000 events, counting those that it triggers.
CREATE FUNCTION events(n int) RETURNS jsonb LANGUAGE sql
RETURN to_jsonb(array_fill('{"type": "T"}'::jsonb, ARRAY[n]));
SELECT syncsub_execute('s', events(1000001));
CREATE FUNCTION flood(e syncsub_event) RETURNS bigint LANGUAGE sql RETURN syncsub_execute('s', events(1000000));
SELECT syncsub_subscribe('flood', 'flood', '{Flood}');
SELECT syncsub_execute('s', '{"type": "Flood"}');
SELECT syncsub_stream_version('s');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP FUNCTION events;
