-- An array handler gets each call's matching events at once.
CREATE EXTENSION syncsub;
CREATE FUNCTION batch(events syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE 'versions %, bounds %, as stored: %',
    ARRAY(SELECT stream_version FROM unnest(events)), array_dims(events),
    (SELECT bool_and(to_jsonb(e) IS NOT DISTINCT FROM to_jsonb(s))
     FROM unnest(events) e LEFT JOIN syncsub_events s USING (global_position));
END $$;
SELECT syncsub_subscribe('batch', 'batch', '{A}', 'data IS NULL');

-- Only those that pass the types and the filter, in order.
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "B"}, {"type": "A", "data": 1}, {"type": "A", "tags": ["x"]}]');

-- One array for each call, also within a transaction.
SELECT syncsub_execute('s', '{"type": "A"}'), syncsub_execute('s', '{"type": "A"}');

-- Never an empty one.
SELECT syncsub_execute('s', '[{"type": "B"}, {"type": "A", "data": 1}]'), syncsub_execute('s', '[]');

-- When another handler appends, the outer call's array still comes first.
CREATE FUNCTION follow(e syncsub_event) RETURNS bigint LANGUAGE sql
RETURN syncsub_execute(e.stream_id, '[{"type": "A"}, {"type": "A"}]');
SELECT syncsub_subscribe('follow', 'follow', '{Trigger}');
SELECT syncsub_execute('t', '[{"type": "A"}, {"type": "Trigger"}, {"type": "A"}]');

-- An array handler may append, and gets those events after it has returned.
CREATE FUNCTION halve(events syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE 'entered with %', cardinality(events);
  PERFORM syncsub_execute('u', coalesce(jsonb_agg('{"type": "H"}'::jsonb), '[]'))
  FROM generate_series(1, cardinality(events) / 2);
  RAISE NOTICE 'left';
END $$;
SELECT syncsub_subscribe('halve', 'halve', '{H}');
SELECT syncsub_execute('u', jsonb_agg('{"type": "H"}'::jsonb)) FROM generate_series(1, 4);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
