-- Run on the primary; call on a streaming replica, at READ COMMITTED.
-- True once the stream has reached the version there, false if the time runs out first.
CREATE FUNCTION wait_for_version(stream text, version bigint, timeout interval DEFAULT '1s')
RETURNS boolean LANGUAGE plpgsql STRICT AS $$
DECLARE
  deadline timestamptz := clock_timestamp() + timeout;
BEGIN
  WHILE syncsub_stream_version(stream) < version LOOP
    IF clock_timestamp() >= deadline THEN
      RETURN false;
    END IF;
    PERFORM pg_sleep(0.005);
  END LOOP;
  RETURN true;
END $$;
