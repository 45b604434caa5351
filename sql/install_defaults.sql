-- What holds for every object of a fresh installation.
CREATE EXTENSION syncsub;
CREATE TEMP VIEW members AS
SELECT classid, objid FROM pg_depend
WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e'
  AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'syncsub');
CREATE TEMP VIEW functions AS
SELECT p.* FROM pg_proc p JOIN members ON classid = 'pg_proc'::regclass AND objid = p.oid;
CREATE TEMP VIEW relations AS
SELECT c.* FROM pg_class c JOIN members ON classid = 'pg_class'::regclass AND objid = c.oid;

-- Each query lists the offenders among the objects that it checked.
-- Nothing is granted to PUBLIC.
SELECT count(*) > 0 AS checked,
       array_agg(proname) FILTER (WHERE has_function_privilege('public', oid, 'EXECUTE')) AS offenders
FROM functions;
SELECT count(*) > 0 AS checked,
       array_agg(relname) FILTER (WHERE 0 IN (SELECT grantee FROM aclexplode(relacl))) AS offenders
FROM relations;
SELECT has_type_privilege('public', 'syncsub_event', 'USAGE');

-- Every table and sequence is dumped.
SELECT count(*) > 0 AS checked,
       array_agg(relname) FILTER (WHERE r.oid <> ALL (coalesce(extconfig, '{}'))) AS offenders
FROM relations r, pg_extension WHERE extname = 'syncsub' AND relkind IN ('r', 'S');

-- Every name has the prefix, and no function is overloaded.
SELECT count(*) > 0 AS checked,
       array_agg(name) FILTER (WHERE name !~ '^syncsub_' OR uses > 1) AS offenders
FROM (SELECT proname, count(*) FROM functions GROUP BY 1 UNION ALL SELECT relname, 1 FROM relations) n(name, uses);

-- So a new role can neither write, read nor subscribe.
CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
\set VERBOSITY sqlstate
SELECT syncsub_execute('s', '{"type": "T"}');
SELECT type FROM syncsub_read('s');
SELECT type FROM syncsub_events;
SELECT syncsub_subscribe('sub', 'pi');
RESET ROLE;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP ROLE regress_stranger;
