-- A filter is one immutable boolean expression made of built-ins.
CREATE EXTENSION syncsub;
CREATE FUNCTION ignore(syncsub_event) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION verdict(filter text) RETURNS text LANGUAGE plpgsql SET client_min_messages = error AS $$
BEGIN
  PERFORM syncsub_subscribe('f', 'ignore', filter => filter, replace => true);
  RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;

-- The usual forms of expression are allowed.
SELECT f, verdict(f) FROM unnest(ARRAY[
  'true', 'NULL', $$type = ';'$$, $$type ~ '^A' COLLATE "C"$$, $$tags[1] = 'a'$$, $$data['a'] = '1'$$,
  $$CASE type WHEN 'A' THEN true ELSE coalesce(subject, '') <> '' END$$,
  $$(type, stream_version) > ('A', 1)$$]) f;

-- It has to parse, and be a boolean over the event's columns.
SELECT f, verdict(f) FROM unnest(ARRAY[
  '', '-- nothing', 'type =', 'type', 'colour = 1', 'no_such_function(type)', '$1', '*',
  $$stream_version = 'one'$$, 'ctid IS NULL']) f;

-- It depends on nothing but the event.
SELECT f, verdict(f) FROM unnest(ARRAY[
  'random() < 0.5', 'time < now()', 'subject = current_user', $$time::date = '2024-01-01'$$,
  $$current_setting('role') = 'none'$$, '(SELECT true)', 'EXISTS (SELECT FROM pg_class)',
  'count(*) > 0', 'row_number() OVER () = 1', $$unnest(tags) = 'a'$$]) f;

-- It uses nothing that a user defined, and so could redefine.
CREATE SCHEMA mine;
CREATE FUNCTION mine.same(text, text) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN $1 = $2;
CREATE OPERATOR mine.=== (function = mine.same, leftarg = text, rightarg = text);
CREATE OPERATOR mine.== (function = texteq, leftarg = text, rightarg = text);
CREATE DOMAIN mine.word AS text;
CREATE TYPE mine.colour AS ENUM ('red');
CREATE COLLATION mine.bytes FROM "C";
SELECT f, verdict(f) FROM unnest(ARRAY[
  $$mine.same(type, 'A')$$, $$true OR mine.same(type, 'A')$$, $$type OPERATOR(mine.===) 'A'$$,
  $$type OPERATOR(mine.==) ANY (tags)$$, $$type::mine.word = 'A'$$, $$'red'::mine.colour IS NULL$$,
  $$type < 'A' COLLATE mine.bytes$$]) f;

-- Nothing can ride along with the expression.
CREATE TABLE mine.bystander ();
SELECT f, verdict(f) FROM unnest(ARRAY[
  'true; DROP TABLE mine.bystander', 'true); DROP TABLE mine.bystander; --', 'true) OR (true',
  'true, true', 'true FROM pg_class', 'true WHERE false', 'true UNION SELECT true', 'true ORDER BY 1',
  'true LIMIT 0', 'true INTO mine.other', 'DISTINCT true', 'true AS name', 'true /*']) f;
SELECT count(*) FROM mine.bystander;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP SCHEMA mine CASCADE;
DROP FUNCTION verdict;
