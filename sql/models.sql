-- Stop, start and shutdown switch a model: a named group of subscriptions.
CREATE EXTENSION syncsub;
\i sql/fixtures/say_handler.sql
CREATE VIEW states AS SELECT string_agg(id || ':' || state, ' ' ORDER BY id) AS states FROM syncsub_status;
SELECT syncsub_create_model('m'), syncsub_subscribe('other', 'say', '{Other}');
SELECT syncsub_subscribe('a', 'say', model => 'm'), syncsub_subscribe('b', 'say', model => 'm'), syncsub_pause('b');

-- Stop takes the running ones and later additions. Other models go on.
SELECT syncsub_start('m') AS running, syncsub_stop('m') AS first, syncsub_stop('m') AS again;
SELECT syncsub_subscribe('c', 'say', model => 'm'), syncsub_subscribe('a', 'say', '{A}', model => 'm', replace => true);
TABLE states;
SELECT model, state FROM syncsub_models ORDER BY 1;
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "Other"}]');

-- Resume runs one of a stopped model, and stop takes it again.
SELECT syncsub_resume('a'), syncsub_execute('s', '{"type": "A"}'), syncsub_stop('m');

-- Start leaves the paused ones paused, and replays nothing.
SELECT syncsub_start('m') AS first, syncsub_start('m') AS again;
TABLE states;

-- Shutdown cancels the model's subscriptions. Writes go on.
SELECT syncsub_shutdown('m') AS first, syncsub_shutdown('m') AS again, syncsub_stop('m');
TABLE states;
SELECT model, state FROM syncsub_models ORDER BY 1;
SELECT syncsub_execute('s', '{"type": "A"}'), (SELECT count(*) FROM syncsub_missed) AS missed;

-- There is no way back, but a new model can take the name.
\set VERBOSITY sqlstate
SELECT syncsub_start('m');
SELECT syncsub_subscribe('a', 'say', model => 'm');
SELECT syncsub_create_model('m'), syncsub_subscribe('a', 'say', model => 'm');
TABLE states;

-- Without an argument, the switches mean the model "default".
SELECT syncsub_stop();
TABLE states;
SELECT syncsub_start(), syncsub_shutdown();
TABLE states;
SELECT syncsub_subscribe('other', 'say');
SELECT syncsub_create_model('default'), syncsub_subscribe('other', 'say');

-- Taken names.
SELECT syncsub_create_model('m');
SELECT syncsub_create_model('default');

-- Unknown names.
SELECT syncsub_stop('unknown');
SELECT syncsub_start('unknown');
SELECT syncsub_shutdown('unknown');
SELECT syncsub_subscribe('z', 'say', model => 'unknown');

-- NULL names.
SELECT syncsub_create_model(NULL);
SELECT syncsub_stop(NULL);
SELECT syncsub_start(NULL);
SELECT syncsub_shutdown(NULL);
SELECT syncsub_subscribe('z', 'say', model => NULL);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
