-- What each level may do with every object of the extension.
CREATE EXTENSION syncsub;
\i sql/fixtures/roles.sql

CREATE TEMP VIEW members AS
SELECT o.type AS kind, coalesce(p.proname, c.relname) AS name, objid, coalesce(p.proacl, c.relacl) AS acl
FROM pg_depend
CROSS JOIN pg_identify_object(classid, objid, 0) o
LEFT JOIN pg_proc p ON classid = 'pg_proc'::regclass AND p.oid = objid
LEFT JOIN pg_class c ON classid = 'pg_class'::regclass AND c.oid = objid
WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e' AND o.type <> 'type'
  AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'syncsub');

-- The privileges held, with a star for a grant option. A new object adds a line.
CREATE FUNCTION pg_temp.held(acl aclitem[], role regrole) RETURNS text LANGUAGE sql AS $$
  SELECT coalesce(string_agg(lower(privilege_type) || repeat('*', is_grantable::int), ',' ORDER BY privilege_type), '-')
  FROM aclexplode(acl) WHERE grantee IN (0, role)
$$;
SELECT kind, name, pg_temp.held(acl, 'regress_none') AS none,
       pg_temp.held(acl, 'regress_monitor') AS monitor, pg_temp.held(acl, 'regress_reader') AS reader,
       pg_temp.held(acl, 'regress_writer') AS writer, pg_temp.held(acl, 'regress_admin') AS admin
FROM members ORDER BY kind COLLATE "C", name;

-- Every use of every object, really attempted. Routines get NULL arguments:
-- any answer but "permission denied" shows that the caller got in.
CREATE TEMP VIEW attempts AS
SELECT name, 'call' AS action,
       format('%s %s(%s)', CASE kind WHEN 'procedure' THEN 'CALL' ELSE 'SELECT' END, name,
              (SELECT string_agg(format('(nullif(pg_backend_pid(), pg_backend_pid())::text)::%s', t::regtype), ', ')
               FROM unnest(proargtypes) t)) AS command
FROM members JOIN pg_proc ON oid = objid WHERE kind IN ('function', 'procedure')
UNION ALL
SELECT name, action, format(command, name, (SELECT attname FROM pg_attribute WHERE attrelid = objid AND attnum = 1))
FROM members JOIN (VALUES
  ('{table,view,sequence}'::text[], 'select', 'SELECT FROM %I'),
  ('{table}', 'insert', 'INSERT INTO %I DEFAULT VALUES'),
  ('{table}', 'update', 'UPDATE %I SET %I = DEFAULT'),
  ('{table}', 'delete', 'DELETE FROM %I'),
  ('{table}', 'truncate', 'TRUNCATE %I'),
  ('{table}', 'lock', 'LOCK %I'),
  ('{table}', 'index', 'CREATE INDEX ON %I (%I)'),
  ('{table}', 'trigger',
   'CREATE TRIGGER t AFTER UPDATE ON %I FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()'),
  ('{sequence}', 'nextval', 'SELECT nextval(%L)'),
  ('{sequence}', 'setval', 'SELECT setval(%L, 1)')) a(kinds, action, command) ON kind = ANY (kinds);

CREATE FUNCTION pg_temp.admits(role text, command text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('role', role, true);
  EXECUTE command;
  RAISE 'undo';
EXCEPTION
  WHEN insufficient_privilege THEN RETURN false;
  WHEN OTHERS THEN RETURN true;
END $$;

-- Whatever is not listed was refused at every level.
SELECT levels, action, string_agg(replace(name, 'syncsub_', ''), ' ' ORDER BY name) AS objects
FROM (SELECT name, action, array_agg(level ORDER BY rank)::text AS levels
      FROM attempts, unnest('{none,monitor,reader,writer,admin}'::text[]) WITH ORDINALITY l(level, rank)
      WHERE pg_temp.admits('regress_' || level, command) GROUP BY name, action) admitted
GROUP BY levels, action ORDER BY length(levels) DESC, action \g (format=unaligned)

-- A monitor can compute every column of the status, for subscriptions of each kind.
CREATE FUNCTION ignore(syncsub_event) RETURNS void LANGUAGE sql AS '';
SELECT syncsub_subscribe(mode, 'ignore', mode => mode), syncsub_pause(mode) FROM unnest('{sync,async}'::text[]) mode;
SELECT syncsub_execute('s', '{"type": "A"}');
SET ROLE regress_monitor;
SELECT id, state, missed, lag, problem, done, total, rate, lag_time > '0' AS lags FROM syncsub_status ORDER BY id;
RESET ROLE;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP ROLE regress_none, regress_monitor, regress_reader, regress_writer, regress_admin;
