-- A CloudEvent's data_base64 counts as its data, in retries and in redaction.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION cloudevent(id text, more jsonb) RETURNS jsonb
  RETURN jsonb_build_object('specversion', '1.0', 'type', 'Scanned', 'source', '/desk', 'id', id) || more;
CREATE VIEW exported AS
SELECT id, syncsub_to_cloudevent(e) -> 'data' AS data, syncsub_to_cloudevent(e) -> 'data_base64' AS bytes, metadata
FROM syncsub_read('s') e;
SELECT syncsub_execute('s', cloudevent('a', '{"data_base64": "AAEC", "lane": "1"}'));
SELECT syncsub_execute('s', cloudevent('b', '{"data_base64": "AwQF", "lane": "1"}'));
SELECT syncsub_execute('s', cloudevent('empty', '{}'));

-- A retry has the same bytes, whatever its other attributes.
SELECT syncsub_execute('s', cloudevent('a', '{"data_base64": "AAEC", "lane": "2"}'));
SELECT syncsub_execute('s', cloudevent('a', '{"data_base64": "AwQF", "lane": "1"}'));
SELECT syncsub_execute('s', cloudevent('a', '{"lane": "1"}'));
SELECT syncsub_execute('s', cloudevent('empty', '{"data_base64": "AAEC"}'));

-- Redacting another part keeps the bytes.
SELECT syncsub_redact(1, '{"subject": "anonymous"}');
TABLE exported;

-- Removing or replacing the data erases them, and keeps the other attributes.
SELECT syncsub_redact(1, '{"data": null}'), syncsub_redact(2, '{"data": "erased"}'), syncsub_redact(3, '{"data": null}');
TABLE exported;

-- A late retry cannot bring them back.
SELECT syncsub_execute('s', cloudevent('a', '{"data_base64": "AAEC", "lane": "1"}'));

DROP EXTENSION syncsub CASCADE;
DROP FUNCTION cloudevent;
