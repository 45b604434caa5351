-- The extension works from any schema, on the search path or not.
CREATE SCHEMA "My ""odd"" $chema";
CREATE EXTENSION syncsub SCHEMA "My ""odd"" $chema";
\set odd '"My ""odd"" $chema"'

-- Handlers, subscriptions, streams and types may have awkward names too.
CREATE FUNCTION :odd."It's; a ""handler"""(e :odd.syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE '% in %, under %', e.type, e.stream_id, current_schema; END $$;
CREATE FUNCTION batch(events :odd.syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'array of %', cardinality(events); END $$;
SELECT :odd.syncsub_subscribe('batch', 'batch');
SET search_path = :odd;
SELECT syncsub_subscribe($$it's "%s"$$, $$"It's; a ""handler"""$$, ARRAY[$$O'Type$$], 'stream_version = 1');
RESET search_path;

BEGIN;
SELECT :odd.syncsub_execute($$'); --$$, $$[{"type": "O'Type", "id": "1"}, {"type": "O'Type"}]$$, 0);
SELECT stream_version, global_position = :odd.syncsub_last_position() AS last FROM :odd.syncsub_read($$'); --$$);
COMMIT;
SELECT :odd.syncsub_stream_version($$'); --$$);

-- It cannot be moved afterwards.
\set VERBOSITY sqlstate
ALTER EXTENSION syncsub SET SCHEMA public;

-- Installed again elsewhere, in the same session, it starts empty.
SET client_min_messages = warning;
DROP SCHEMA :odd CASCADE;
RESET client_min_messages;
CREATE EXTENSION syncsub;
SELECT syncsub_execute($$'); --$$, $${"type": "O'Type", "id": "1"}$$, 0);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
