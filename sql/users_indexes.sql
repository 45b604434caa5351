-- Users' indexes and CHECK constraints on the events work, with a warning.
CREATE EXTENSION syncsub;
SELECT syncsub_execute('before', '{"type": "Even", "subject": "s0", "data": {"n": 0}, "tags": ["t0"]}');

CREATE INDEX plain ON syncsub_events (subject);
\set VERBOSITY terse
CREATE INDEX CONCURRENTLY partial ON syncsub_events (recorded_at) WHERE type = 'Even';
CREATE INDEX expression ON syncsub_events (((data->>'n')::int));
CREATE INDEX inverted ON syncsub_events USING gin (tags);
ALTER TABLE syncsub_events ADD CONSTRAINT named CHECK (type <> 'Bad');

-- Counts the rows that meet a condition, and tells if the index found them.
CREATE FUNCTION through(index text, condition text, OUT used boolean, OUT count bigint)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  query text := 'SELECT count(*) FROM syncsub_events WHERE ' || condition;
  plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  used := jsonb_path_query_first(plan, '$.**."Index Name"') = to_jsonb(index);
  EXECUTE query INTO count;
END $$;
CREATE VIEW counts AS
SELECT index, used, count FROM (VALUES
  ('plain', $$subject = 's0'$$),
  ('partial', $$type = 'Even' AND recorded_at > '2000-01-01'$$),
  ('expression', $$(data->>'n')::int BETWEEN 0 AND 9$$),
  ('inverted', $$tags @> '{t0}'$$)) AS v (index, condition), through(index, condition);

-- Every way of writing fills them.
SELECT syncsub_execute('large', jsonb_agg(jsonb_build_object(
  'type', CASE n % 2 WHEN 0 THEN 'Even' ELSE 'Odd' END, 'subject', 's' || n % 10,
  'data', jsonb_build_object('n', n), 'tags', ARRAY['t' || n % 100])))
FROM generate_series(1, 1000) n;
\set event '{"type": "Even", "subject": "s0", "data": {"n": 0}, "tags": ["t0"]}'
SELECT syncsub_import('imported', :'event'), syncsub_dcb_execute(:'event');
CALL syncsub_execute_best_effort('best', :'event');
TABLE counts;

-- Erasing keeps them right.
SELECT syncsub_redact(1, '{"subject": null, "tags": null}'), syncsub_delete_stream('imported');
TABLE counts;

-- A broken constraint, or an error in an index's expression, fails the call.
\set VERBOSITY sqlstate
SELECT syncsub_execute('new', '[{"type": "Good"}, {"type": "Bad"}]');
SELECT syncsub_execute('new', '[{"type": "Good"}, {"type": "Good", "data": {"n": "x"}}]');
SELECT syncsub_redact(1, '{"data": {"n": "x"}}');

-- Dropping them takes effect at once.
DROP INDEX expression;
ALTER TABLE syncsub_events DROP CONSTRAINT named;
SELECT syncsub_execute('new', '{"type": "Bad", "data": {"n": "x"}}', 0);

DROP VIEW counts;
DROP FUNCTION through;
DROP EXTENSION syncsub;
