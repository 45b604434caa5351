-- How the keys of an input object become the columns of an event.
CREATE EXTENSION syncsub;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset null (null)

-- Every key is stored as given.
SELECT syncsub_execute('full', '{"type": "Größe", "data": {"n": 1.50}, "metadata": {"by": "import"},
  "tags": ["b:2", "a,\"1\""], "id": "e-1", "source": "/shop", "subject": "order 7",
  "time": "2024-02-29T12:00:00.123456+02:00"}');
SELECT type, data, metadata, tags, id, source, subject, time FROM syncsub_read('full') \gx

-- Only the type is needed. A null key is an absent one, except for data.
SELECT now() AS began \gset
SELECT syncsub_execute('bare', '[{"type": "Absent"}, {"type": "Null", "data": null, "metadata": null,
  "tags": null, "id": null, "source": null, "subject": null, "time": null}]');
SELECT type, data, metadata, tags, source, subject, time = recorded_at AS time_is_recorded_at,
       recorded_at BETWEEN :'began' AND now() AS recorded_now
FROM syncsub_read('bare');

-- Data is any JSON value.
SELECT syncsub_execute('data', jsonb_agg(jsonb_build_object('type', 'T', 'data', value)))
FROM jsonb_array_elements('[1e3, "text", "", true, false, [], [1, [null]], {}, {"a": {"b": []}}]');
SELECT data, jsonb_typeof(data) FROM syncsub_read('data');

-- A time means the same whatever the session's settings.
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'SQL, DMY';
SELECT syncsub_execute('time', jsonb_agg(jsonb_build_object('type', 'T', 'subject', t, 'time', t)))
FROM unnest('{2024-01-02T03:04:05Z, 2024-01-02T03:04:05-05:30, 2024-01-02T03:04:05.5+00:00,
  2024-01-02T03:04:05.123456000Z, 1969-12-31T23:59:59.999999Z}'::text[]) t;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SELECT subject AS given, time FROM syncsub_read('time');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
