-- A handler may switch subscriptions. The call under way has picked its
-- recipients, so the change applies from the next call on.
CREATE EXTENSION syncsub;
\i sql/fixtures/say_handler.sql
\i sql/fixtures/missed_view.sql
CREATE FUNCTION switch(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE 'switch saw %', e.type;
  CASE e.type
    WHEN 'Pause' THEN PERFORM syncsub_pause(e.subject);
    WHEN 'Resume' THEN PERFORM syncsub_resume(e.subject);
    WHEN 'Cancel' THEN PERFORM syncsub_cancel(e.subject);
    WHEN 'Append' THEN PERFORM syncsub_execute('s', '{"type": "Nested"}');
    ELSE NULL;
  END CASE;
END $$;
SELECT syncsub_subscribe('a', 'switch'), syncsub_subscribe('b', 'say');

-- Pausing another: a nested call is already the next call.
SELECT syncsub_execute('s', '[{"type": "Pause", "subject": "b"}, {"type": "Append"}]');

-- Resuming another.
SELECT syncsub_execute('s', '[{"type": "Resume", "subject": "b"}, {"type": "e1"}]');

-- Pausing itself.
SELECT syncsub_execute('s', '[{"type": "Pause", "subject": "a"}, {"type": "e2"}]');
SELECT syncsub_execute('s', '{"type": "e3"}');
TABLE missed;

-- Cancelling another, and then itself.
SELECT syncsub_resume('a');
SELECT syncsub_execute('s', '[{"type": "Cancel", "subject": "b"}, {"type": "Cancel", "subject": "a"}, {"type": "e4"}]');
SELECT syncsub_execute('s', '{"type": "e5"}');

-- Cancelling a paused one leaves no miss, not even of this call.
SELECT syncsub_subscribe('a', 'switch'), syncsub_subscribe('b', 'say'), syncsub_pause('b');
SELECT syncsub_execute('s', '[{"type": "Cancel", "subject": "b"}, {"type": "e6"}]');
TABLE missed;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
