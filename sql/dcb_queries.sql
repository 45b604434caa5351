-- Which events a boundary query matches, and which queries are refused.
CREATE EXTENSION syncsub;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\pset null NULL
CREATE FUNCTION matches(query jsonb, after bigint = 0, max_count bigint = NULL) RETURNS text[] LANGUAGE sql
  AS 'SELECT ARRAY(SELECT data::text FROM syncsub_dcb_read(query, after, max_count))';
SELECT matches('[]');

SELECT syncsub_dcb_execute('[{"type": "A", "data": 1, "tags": ["x"]}, {"type": "B", "data": 2, "tags": ["x", "y"]},
                             {"type": "A", "data": 3}]');
SELECT syncsub_execute('s', '[{"type": "U", "data": 4}, {"type": "C", "data": 5, "tags": ["y"]}]');
SELECT syncsub_import(NULL, '{"type": "B", "data": 6}');
SELECT syncsub_import('t', '[{"type": "A", "data": 7, "tags": ["y", "x"]}, {"type": "U", "data": 8, "tags": []}]');

-- Stream events without a tag, 4 and 8, never take part.
SELECT matches('[]');
SELECT matches('[{"types": ["A", "U"], "tags": ["x"]}]');

-- Any of the types, all of the tags, any of the items; each event once, in order.
SELECT matches('[{"types": ["A"]}]');
SELECT matches('[{"types": ["C", "B"]}]');
SELECT matches('[{"tags": ["x"]}]');
SELECT matches('[{"tags": ["x", "y"]}]');
SELECT matches('[{"types": ["A", "C"], "tags": ["y"]}]');
SELECT matches('[{"tags": ["y"]}, {"types": ["B"]}, {"tags": ["x", "x"]}]');

-- Case matters, and types and tags are not mistaken for each other.
SELECT matches('[{"types": ["a", "x"]}, {"tags": ["X"]}, {"tags": ["A"]}]');

-- after_position and max_count page through the result.
SELECT matches('[]', 2, 2), matches('[]', NULL, 1), matches('[]', 0, 0), matches('[]', 7);
SELECT matches('[{"tags": ["y"]}, {"types": ["A"]}]', 1, 3);

-- Each malformed query is refused, as a read and as a condition.
CREATE FUNCTION refusal(call text, query jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE call USING query;
  RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;
SELECT query, refusal('SELECT syncsub_dcb_read($1)', query),
       refusal($$SELECT syncsub_dcb_execute('{"type": "A"}', $1)$$, query)
FROM jsonb_array_elements('[
  {"tags": ["x"]}, "[]", 1, [1], [null], [[]], [{}], [{"types": []}], [{"tags": []}],
  [{"types": ["A"], "tags": []}], [{"types": "A"}], [{"tags": "x"}], [{"types": [1]}], [{"tags": [null]}],
  [{"tags": [""]}], [{"tags": ["x"], "type": ["A"]}], [{"tags": ["x"]}, {}]]') query;
SELECT matches(NULL);
SELECT matches('[]', 0, -1);

DROP FUNCTION matches, refusal;
SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
