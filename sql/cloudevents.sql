-- An object with "specversion" is a CloudEvent 1.0, and any event can leave as one.
CREATE EXTENSION syncsub;
\pset format unaligned
CREATE FUNCTION cloud(more jsonb) RETURNS jsonb
  RETURN '{"specversion": "1.0", "id": "1", "source": "/till", "type": "Sold"}'::jsonb || more;
CREATE FUNCTION refusal(events jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM syncsub_execute('refused', events);
  RAISE 'accepted';
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

-- Attributes that have no column go into metadata.
SELECT syncsub_execute('in', cloud('{"subject": "pen", "time": "2024-05-31T14:30:00.25+02:00", "data": {"n": 1},
  "datacontenttype": "application/json", "dataschema": "urn:sold", "region": "eu", "try": 2, "paid": true}'));
-- A null attribute is absent; null data is a JSON null.
SELECT syncsub_execute('in', cloud('{"id": "2", "subject": null, "time": null, "region": null, "data_base64": null, "data": null}'));
-- A batch is an array, and may hold plain events too.
SELECT syncsub_execute('in', jsonb_build_array(cloud('{"id": "3", "data_base64": "AQID"}'), '{"id": "4", "type": "Plain"}'::jsonb));
-- "tags" and "metadata" are extensions like any other.
SELECT syncsub_execute('in', cloud('{"id": "5", "tags": "a", "metadata": "b"}'));
SELECT id, source, type, subject, data, tags, metadata FROM syncsub_read('in');

-- "specVersion" makes a CloudEvent too.
SELECT syncsub_execute('camel', '{"specVersion": "1.0", "id": "camel", "source": "/till", "type": "Sold", "lane": 1}');
SELECT metadata FROM syncsub_read('camel');

-- A redelivery stores nothing.
SELECT syncsub_execute('in', cloud('{"id": "5", "tags": "a", "metadata": "b"}')), syncsub_stream_version('in');

-- id, source and type are needed.
SELECT refusal(cloud('{}') - key) FROM unnest('{id,source,type}'::text[]) key;

-- Another version, a bad identity and a doubtful payload are refused.
SELECT fault, refusal(cloud('{"id": "new"}' || fault)) FROM unnest(ARRAY[
  '{"specversion": "0.3"}', '{"specversion": 1.0}', '{"id": null}', '{"id": 1}', '{"source": ""}',
  '{"data_base64": "AQI"}', '{"data_base64": "A=ID"}', '{"data_base64": "AQ!D"}', '{"data_base64": 1}',
  '{"data": 1, "data_base64": "AQID"}']::jsonb[]) fault;

-- One bad event refuses its batch, and is named.
SELECT refusal(jsonb_build_array(cloud('{"id": "6"}'), cloud('{"id": "7", "data_base64": "?"}')));

-- It leaves as it came, with its time in UTC and its place in the store as strings.
SELECT syncsub_to_cloudevent(e) FROM syncsub_read('in', max_count => 1) e;
SELECT syncsub_to_cloudevent(e) - '{time,position}'::text[] AS exported FROM syncsub_read('in', 1) e;

-- Only metadata that makes a legal attribute leaves, and it replaces nothing.
SELECT syncsub_execute('out', '{"id": "8", "type": "T", "data": [1], "tags": ["t"], "metadata": {"kept": "yes", "n": -2147483648,
  "userId": 1, "nested": {}, "half": 0.5, "big": 2147483648, "nothing": null, "data_base64": "AQID",
  "id": "x", "subject": "x", "specversion": "x", "streamid": "x"}}');
SELECT syncsub_to_cloudevent(e) - '{time,position}'::text[] AS exported FROM syncsub_events e WHERE stream_id = 'out';

-- An event without a stream has only a position.
SELECT syncsub_dcb_execute('{"id": "9", "type": "T"}') > 0 AS stored;
SELECT syncsub_to_cloudevent(e) - '{time,position}'::text[] AS exported,
       syncsub_to_cloudevent(e)->'position' = to_jsonb(global_position::text) AS placed
FROM syncsub_events e WHERE stream_id IS NULL;

-- A source that is no URI reference is percent-encoded, and stays apart from one that was written so.
SELECT syncsub_execute('sources', jsonb_agg(jsonb_build_object('type', 'T', 'source', source)))
FROM unnest(ARRAY['https://example.com/a?b=c#d', 'urn:a:b', 'a%20b', 'a b', 'my shop', '100%', 'a#b#c', '1:x',
  'https://example.com/é', 'https://example.com/é b']) source;
SELECT source, syncsub_to_cloudevent(e)->>'source' AS exported FROM syncsub_read('sources') e;

-- Other attributes that the specification forbids are stored, and do not leave.
SELECT syncsub_execute('forbidden', jsonb_agg(cloud(fault || jsonb_build_object('id', fault::text)))) FROM unnest(ARRAY[
  '{"Region": "eu"}', '{"trace_id": "x"}', '{"": "x"}',
  '{"region": {}}', '{"region": ["eu"]}', '{"try": 1.5}', '{"try": 2147483648}',
  '{"datacontenttype": 1}', '{"dataschema": ""}', '{"subject": ""}']::jsonb[]) fault;
SELECT metadata, syncsub_to_cloudevent(e) - '{specversion,id,source,type,time,streamid,streamversion,position}'::text[] AS exported
FROM syncsub_read('forbidden') e;

-- NULL is no event.
SELECT syncsub_to_cloudevent(NULL);
\echo :LAST_ERROR_SQLSTATE

DROP FUNCTION cloud, refusal;
DROP EXTENSION syncsub CASCADE;
