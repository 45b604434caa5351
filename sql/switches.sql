-- Pause, resume and cancel switch one subscription, and say whether anything changed.
CREATE EXTENSION syncsub;
\i sql/fixtures/say_handler.sql
SELECT syncsub_subscribe('a', 'say');

-- A paused handler never sees the event, not even after resuming.
SELECT syncsub_resume('a') AS running, syncsub_pause('a') AS first, syncsub_pause('a') AS again;
SELECT syncsub_execute('s', '{"type": "Unseen"}');
SELECT syncsub_resume('a') AS first, syncsub_resume('a') AS again;
SELECT syncsub_execute('s', '{"type": "Seen"}');

-- A switch applies to its own transaction at once, and rolls back with it.
BEGIN;
SELECT syncsub_pause('a'), syncsub_execute('s', '{"type": "Unseen"}');
SAVEPOINT s;
SELECT syncsub_resume('a'), syncsub_execute('s', '{"type": "Seen"}');
ROLLBACK TO s;
SELECT syncsub_execute('s', '{"type": "Unseen"}');
SELECT syncsub_cancel('a'), syncsub_shutdown();
ROLLBACK;
SELECT syncsub_execute('s', '{"type": "Seen"}');

-- Replacing changes the definition, and keeps the state and the misses.
SELECT syncsub_pause('a'), syncsub_subscribe('a', 'say', '{Seen}', replace => true);
SELECT id, types, state, missed FROM syncsub_subscriptions JOIN syncsub_status USING (id, state);

-- Cancelling frees the id, and its next holder inherits nothing.
SELECT syncsub_cancel('a') AS first, syncsub_cancel('a') AS again;
SELECT syncsub_execute('s', '{"type": "Seen"}');
SELECT syncsub_subscribe('a', 'say');
SELECT id, state, missed FROM syncsub_status;

-- Unknown and NULL names.
\set VERBOSITY sqlstate
SELECT syncsub_pause('unknown');
SELECT syncsub_resume('unknown');
SELECT syncsub_pause(NULL);
SELECT syncsub_resume(NULL);
SELECT syncsub_cancel(NULL);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
