-- Each event that a subscription would have received, and did not, is on record.
CREATE EXTENSION syncsub;
\i sql/fixtures/say_handler.sql
\i sql/fixtures/missed_view.sql
SELECT syncsub_subscribe('a', 'say', '{A,B,C}', 'data::int > 0'), syncsub_pause('a');

-- Only matching events are misses, and one whose filter raises.
SELECT syncsub_execute('s', '[{"type": "A", "data": 1}, {"type": "Other", "data": 1},
  {"type": "B", "data": 0}, {"type": "B"}, {"type": "C", "data": "text"}]');
SELECT syncsub_resume('a'), syncsub_stop(), syncsub_execute('s', '{"type": "B", "data": 1}');
SELECT syncsub_start(), syncsub_import('s', '[{"type": "A", "data": 1}, {"type": "A", "data": 0}, {"type": "C", "data": []}]');
SELECT subscription_id, type, reason FROM missed;

-- A miss rolls back with its write.
SELECT syncsub_subscribe('b', 'say'), syncsub_pause('b');
BEGIN;
SELECT syncsub_execute('s', '{"type": "Undone"}');
SELECT id, state, missed, problem FROM syncsub_status ORDER BY id;
ROLLBACK;
SELECT id, state, missed, problem FROM syncsub_status ORDER BY id;

-- Forgetting counts what it drops: the given positions, or all, of one subscription.
SELECT syncsub_import('s', '[{"type": "A", "data": 1}, {"type": "B", "data": 1}, {"type": "C", "data": 1}]');
SELECT max(global_position) AS last FROM syncsub_events \gset
SELECT syncsub_forget_missed('b', '{}') AS none, syncsub_forget_missed('b', ARRAY[:last - 1, :last - 1, :last + 1]) AS one;
SELECT syncsub_forget_missed('a') AS everything, syncsub_forget_missed('a') AS again;
SELECT subscription_id, type FROM missed;

-- The status also shows a handler that has gone.
DROP FUNCTION say;
SELECT id, state, missed, problem FROM syncsub_status ORDER BY id;

\set VERBOSITY sqlstate
SELECT syncsub_forget_missed('unknown');
SELECT syncsub_forget_missed(NULL);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
