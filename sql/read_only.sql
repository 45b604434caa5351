-- A read-only transaction can read, but neither append nor subscribe.
CREATE EXTENSION syncsub;
CREATE FUNCTION ignore(syncsub_event) RETURNS void LANGUAGE sql AS '';
SELECT syncsub_execute('s', '{"type": "T"}');

SET default_transaction_read_only = on;
SELECT type, syncsub_stream_version('s'), syncsub_last_position() FROM syncsub_read('s');
\set VERBOSITY sqlstate
SELECT syncsub_execute('s', '{"type": "T"}');
SELECT syncsub_subscribe('sub', 'ignore');
RESET default_transaction_read_only;

-- Also when it became read-only after a write.
BEGIN;
SELECT syncsub_execute('s', '{"type": "T"}');
SET TRANSACTION READ ONLY;
SELECT syncsub_execute('s', '{"type": "T"}');
ROLLBACK;
SELECT syncsub_stream_version('s');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
