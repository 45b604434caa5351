-- A handler runs under the six settings of the session that subscribed it.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

-- "rendering" depends on each of them. The handlers count their events by it.
CREATE FUNCTION rendering() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN concat_ws(' | ', timestamptz '2024-03-01 23:30Z', interval '1 day 2 hours', 1 / 3::float8, '\x41'::bytea, to_tsvector('cats'));
END $$;
CREATE TABLE tally (handler text, rendering text, events integer, PRIMARY KEY (handler, rendering));
CREATE VIEW tallied AS TABLE tally ORDER BY 1, 2;
CREATE FUNCTION count_for(handler text) RETURNS void LANGUAGE sql AS $$
  INSERT INTO tally VALUES (handler, rendering(), 1) ON CONFLICT (handler, rendering) DO UPDATE SET events = tally.events + 1
$$;
CREATE FUNCTION east(e syncsub_event) RETURNS void LANGUAGE sql AS $$ SELECT count_for('east') $$;
CREATE FUNCTION west(e syncsub_event) RETURNS void LANGUAGE sql AS $$ SELECT count_for('west') $$;
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM tally';
CREATE PROCEDURE use_settings(VARIADIC settings text[]) LANGUAGE sql AS $$
  SELECT count(set_config(name, value, false))
  FROM unnest('{TimeZone, DateStyle, IntervalStyle, extra_float_digits, bytea_output, default_text_search_config}'::text[],
              settings) AS s (name, value)
$$;
\set east 'CALL use_settings(''Asia/Tokyo'', ''German, DMY'', ''iso_8601'', ''-12'', ''escape'', ''simple'')'
\set writer 'CALL use_settings(''UTC'', ''ISO, MDY'', ''postgres'', ''1'', ''hex'', ''english'')'

-- Two subscriptions each keep their own, and the writer has its own back at once.
:east;
SELECT syncsub_subscribe('east', 'east');
CALL use_settings('America/New_York', 'SQL, MDY', 'sql_standard', '-10', 'hex', 'english');
SELECT syncsub_subscribe('west', 'west');
:writer;
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "A"}]'), rendering();
TABLE tallied;

-- A best-effort write, a catch-up and a rebuild give the same rows.
CALL syncsub_execute_best_effort('s', '{"type": "A"}');
SELECT syncsub_import('s', '{"type": "A"}');
CALL syncsub_catch_up('east');
CALL syncsub_catch_up('west');
TABLE tallied;
CALL syncsub_rebuild('east', 'wipe');
TABLE tallied;
SELECT rendering(), syncsub_cancel('west');

-- Each setting is switched even if it is the only one that differs.
CREATE FUNCTION write_with(name text, value text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  own text := set_config(name, value, true);
BEGIN
  PERFORM syncsub_execute('s', '{"type": "A"}');
  RETURN current_setting(name) = own;
END $$;
:east;
SELECT write_with('TimeZone', 'UTC');
SELECT write_with('DateStyle', 'ISO, DMY');
SELECT write_with('IntervalStyle', 'postgres');
SELECT write_with('extra_float_digits', '1');
SELECT write_with('bytea_output', 'hex');
SELECT write_with('default_text_search_config', 'english');
:writer;
TABLE tallied;

-- A replacement keeps the settings, and a SET clause overrides the one that it names.
CREATE FUNCTION pinned(e syncsub_event) RETURNS void LANGUAGE sql SET TimeZone = 'UTC' AS $$ SELECT count_for('pinned') $$;
SELECT wipe(), syncsub_subscribe('east', 'west', replace => true), syncsub_execute('s', '{"type": "A"}');
SELECT syncsub_subscribe('east', 'pinned', replace => true), syncsub_execute('s', '{"type": "A"}');
TABLE tallied;

-- A handler's own write runs other handlers under their settings, and then it has its own again.
CREATE FUNCTION react(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  SELECT syncsub_execute('out', '{"type": "Nested"}'); SELECT count_for('react')
$$;
SELECT wipe(), syncsub_subscribe('nested', 'west', '{Nested}');
SELECT syncsub_subscribe('east', 'react', '{A}', replace => true), syncsub_execute('s', '{"type": "A"}');
TABLE tallied;

-- The writer has its settings back after a failure too, whether skipped or caught.
CREATE FUNCTION fail(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE division_by_zero; END $$;
SELECT syncsub_subscribe('east', 'fail', '{A}', on_error => 'skip', replace => true);
SELECT syncsub_execute('s', '{"type": "A"}'), rendering();
SELECT syncsub_subscribe('east', 'fail', '{A}', replace => true);
BEGIN;
SAVEPOINT attempt;
SELECT syncsub_execute('s', '{"type": "A"}');
ROLLBACK TO attempt;
SELECT rendering();
COMMIT;

-- The worker uses each subscription's settings, in a replay and afterwards.
SELECT syncsub_cancel('east'), syncsub_cancel('nested'), wipe(), syncsub_truncate();
SELECT syncsub_execute('s', '{"type": "A"}'), syncsub_subscribe('west', 'west', mode => 'async');
:east;
SELECT syncsub_subscribe('east', 'east', mode => 'async', replay => true);
:writer;
SELECT syncsub_wait('east', timeout => '30s');
SELECT syncsub_execute('s', '{"type": "A"}');
SELECT syncsub_wait('east', timeout => '30s'), syncsub_wait('west', timeout => '30s');
TABLE tallied;

DROP EXTENSION syncsub CASCADE;
DROP TABLE tally CASCADE;
DROP ROUTINE rendering, count_for, wipe, use_settings, write_with;
