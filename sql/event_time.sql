-- A time is ISO 8601 with an offset, and no setting changes what it means.
CREATE EXTENSION syncsub;
SET DateStyle = 'ISO, DMY';
SET TimeZone = 'Asia/Tokyo';
CREATE FUNCTION stored(t text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM syncsub_execute(t, jsonb_build_object('type', 'T', 'time', t));
  RETURN (SELECT "time" AT TIME ZONE 'UTC' FROM syncsub_read(t));
EXCEPTION WHEN invalid_parameter_value THEN
  RETURN substring(SQLERRM FROM 'has no UTC offset|is not an ISO 8601 time|is outside the years');
END $$;

SELECT t, stored(t) FROM unnest(ARRAY[
  '2024-05-06T14:30:00Z', '2024-05-06t14:30z', '2024-05-06 14:30:00 UTC', '2024-05-06 14:30:00 +0200',
  '2024-05-06T14:30:00,25-07', '2024-05-06T14:30:00.123456111+05:30', '20240506T143000-0700',
  '20240506T1430Z', '20240506 143000.5Z']) t;

-- Digits beyond the microsecond are cut, so no time moves into the next year.
SELECT t, stored(t) FROM unnest(ARRAY[
  '2024-05-06T14:30:00.1234567Z', '2024-05-06T14:30:00.123456789Z', '2024-05-06T14:30:00.0000009Z',
  '2024-12-31T23:59:59.9999999Z', '2024-12-31T23:59:59,999999999+00:00', '20241231T235959.9999999Z',
  '1969-12-31T23:59:59.9999999Z', '9999-12-31T23:59:59.9999999Z']) t;

-- PostgreSQL would read most of these, and some of them wrongly.
SELECT t, stored(t) FROM unnest(ARRAY[
  '2024-05-06T14:30:00', '2024-05-06T14:30.5Z', '20240506T1430.5Z', '2024-05-06T14::Z', '2024-05-06T14:30:00.Z',
  '2024-05-06T14:30:00Z!', '2024-05-06T14:30:00+530', '2024-05-06T14:30:00 CET', '2024-13-06T14:30:00Z',
  '06-05-2024T14:30:00Z', '2024-05-06', 'now', 'infinity', '0001-01-01T00:00:00+05:00', '9999-12-31T23:00:00-05:00']) t;

DROP FUNCTION stored;
DROP EXTENSION syncsub;
