-- A log line that is written while a handler's subtransaction aborts has the
-- subscription in its context, and must not need the catalog for that.
CREATE EXTENSION syncsub;
CREATE FUNCTION spills(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  CREATE TEMPORARY TABLE scratch ();
  PERFORM 1 / (n - 50000) FROM generate_series(1, 60000) n;
EXCEPTION WHEN division_by_zero THEN
  RAISE NOTICE 'caught';
END $$;
SELECT syncsub_subscribe('spills', 'spills');
SET log_temp_files = 0;
SET work_mem = '64kB';
SELECT syncsub_execute('s', '{"type": "T"}');

DROP FUNCTION spills;
DROP EXTENSION syncsub;
