-- Event by event and by subscription id; then the array handlers, by id.
CREATE EXTENSION syncsub;
CREATE TABLE calls (n serial, call text);

-- Each subscription gets a handler that logs under its id.
CREATE PROCEDURE subscribe(id text, takes regtype, types text[] = NULL) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE OR REPLACE FUNCTION %I(%s) RETURNS void LANGUAGE sql AS %L', id, takes,
    format('INSERT INTO calls (call) SELECT text %L || jsonb_path_query_array(to_jsonb($1), ''$.type'')', id || ' '));
  PERFORM syncsub_subscribe(id, quote_ident(id)::regproc, types, replace => true);
END $$;

-- Neither the order of subscribing, nor replacing, nor having types matters.
CALL subscribe('é', 'syncsub_event');
CALL subscribe('z_array', 'syncsub_event[]');
CALL subscribe('a9', 'syncsub_event', '{One,Two}');
CALL subscribe('B', 'syncsub_event');
CALL subscribe('A_array', 'syncsub_event[]', '{One,Two}');
CALL subscribe('a10', 'syncsub_event');
CALL subscribe('a', 'syncsub_event', '{Two}');
CALL subscribe('B', 'syncsub_event', '{Two,One}');
SELECT syncsub_execute('s', '[{"type": "One"}, {"type": "Two"}]');
SELECT call FROM calls ORDER BY n;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP PROCEDURE subscribe;
DROP TABLE calls;
