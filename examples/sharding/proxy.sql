-- Run on the database that clients connect to. It stores nothing and does not need syncsub.
-- The psql variables shard0 and shard1 are the shards' connection strings.
CREATE EXTENSION plproxy;

CREATE SERVER shards FOREIGN DATA WRAPPER plproxy OPTIONS (p0 :'shard0', p1 :'shard1');
CREATE USER MAPPING FOR CURRENT_USER SERVER shards;

-- PL/Proxy picks the shard from the low bits. The result must never change for a stream,
-- so this is a standard hash and not PostgreSQL's internal hashtext().
CREATE FUNCTION stream_hash(stream text) RETURNS integer LANGUAGE sql STABLE STRICT
RETURN get_byte(sha256(convert_to(stream, 'UTF8')), 0);

CREATE FUNCTION append(stream text, events jsonb, expected_version bigint DEFAULT NULL)
RETURNS bigint LANGUAGE plproxy AS $$
  CLUSTER 'shards';
  RUN ON stream_hash(stream);
  SELECT syncsub_execute(stream, events, expected_version);
$$;

CREATE FUNCTION read_stream(stream text, after_version bigint DEFAULT 0)
RETURNS TABLE (stream_version bigint, id text, type text, data jsonb, metadata jsonb) LANGUAGE plproxy AS $$
  CLUSTER 'shards';
  RUN ON stream_hash(stream);
  SELECT stream_version, id, type, data, metadata FROM syncsub_read(stream, after_version);
$$;

-- Each shard answers from a snapshot of its own.
CREATE FUNCTION all_balances() RETURNS TABLE (account text, balance numeric) LANGUAGE plproxy AS $$
  CLUSTER 'shards';
  RUN ON ALL;
  SELECT account, balance FROM balances;
$$;
