-- A subscription knows its handler by schema and name, and never skips it.
CREATE EXTENSION syncsub;
CREATE SCHEMA app;
CREATE FUNCTION app.handle(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'first body'; END $$;
SELECT syncsub_subscribe('sub', 'app.handle', '{A}', 'data IS NULL');
SELECT syncsub_execute('s', '{"type": "A"}');

-- A new body applies at once.
CREATE OR REPLACE FUNCTION app.handle(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'second body'; END $$;
SELECT syncsub_execute('s', '{"type": "A"}');

-- While the handler is missing, matching writes fail and say what to do.
ALTER FUNCTION app.handle RENAME TO renamed;
SELECT syncsub_execute('s', '{"type": "A"}');
\echo :SQLSTATE

-- Other writes go on.
SELECT syncsub_execute('s', '[{"type": "B"}, {"type": "A", "data": 1}]');

-- Replacing the subscription repairs it.
SET client_min_messages = error;
SELECT syncsub_subscribe('sub', 'app.renamed', '{A}', replace => true);
RESET client_min_messages;
SELECT syncsub_execute('s', '{"type": "A"}');

-- Renaming the schema, or dropping the function, loses the handler too.
\set VERBOSITY terse
ALTER SCHEMA app RENAME TO moved;
SELECT syncsub_execute('s', '{"type": "A"}');
ALTER SCHEMA moved RENAME TO app;
SELECT syncsub_execute('s', '{"type": "A"}');
DROP FUNCTION app.renamed;
SELECT syncsub_execute('s', '{"type": "A"}');

-- A namesake with another argument does not stand in for it.
CREATE FUNCTION app.renamed(anyelement) RETURNS void LANGUAGE sql AS '';
SELECT syncsub_execute('s', '{"type": "A"}');

-- Creating it again repairs the subscription.
\set VERBOSITY default
CREATE FUNCTION app.renamed(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'third body'; END $$;
SELECT syncsub_execute('s', '{"type": "A"}');

-- A handler may replace its own subscription. The running call has already
-- picked its recipients, so the change applies to the next.
CREATE FUNCTION app.hand_over(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE 'handing over';
  PERFORM syncsub_subscribe('sub', 'app.handle', replace => true);
  PERFORM syncsub_execute('s', '[]');
END $$;
ALTER FUNCTION app.renamed(syncsub_event) RENAME TO handle;
SET client_min_messages = error;
SELECT syncsub_subscribe('sub', 'app.hand_over', replace => true);
RESET client_min_messages;
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "A"}]');
SELECT syncsub_execute('s', '{"type": "A"}');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP SCHEMA app CASCADE;
