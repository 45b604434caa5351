-- A replacement warns of each guard that it turns off, and of events that it does not deliver.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\set VERBOSITY default
CREATE FUNCTION ignore(syncsub_event) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION other(syncsub_event) RETURNS void LANGUAGE sql AS '';
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "B"}, {"type": "C"}]');
SELECT syncsub_subscribe('p', 'ignore', '{A,B,C}', replace => true);

-- The same types, fewer types, a first filter, more guards and another handler need no warning.
SELECT syncsub_subscribe('p', 'ignore', '{C,B,A}', replace => true);
SELECT syncsub_subscribe('p', 'ignore', '{A}', 'data IS NULL', required => true, exclusive => true, replace => true);
SELECT syncsub_subscribe('p', 'other', '{A}', '(data  is null)', required => true, exclusive => true, replace => true);

-- Each guard that is left out is named.
SELECT syncsub_subscribe('p', 'other', '{A}', 'data IS NULL', replace => true);

-- Other types, all types, another filter and no filter may each match stored events.
SELECT syncsub_subscribe('p', 'other', '{B}', 'data IS NULL', replace => true);
\set VERBOSITY terse
SELECT syncsub_subscribe('p', 'other', NULL, 'data IS NULL', replace => true);
SELECT syncsub_subscribe('p', 'other', NULL, 'data IS NOT NULL', replace => true);
SELECT syncsub_subscribe('p', 'other', replace => true);

DROP EXTENSION syncsub CASCADE;
