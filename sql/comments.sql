-- Every object of the extension has a comment, and so has each index and trigger of its tables.
CREATE EXTENSION syncsub;

CREATE TEMP VIEW objects AS
WITH members AS (
    SELECT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e'
      AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'syncsub')
), tables AS (
    SELECT objid FROM members WHERE classid = 'pg_class'::regclass
), everything AS (
    -- Array types and tables' row types come with another object, and are left out.
    SELECT * FROM members m
    WHERE NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (m.classid, m.objid, 'i'))
    UNION SELECT tableoid, oid FROM pg_extension WHERE extname = 'syncsub'
    UNION SELECT 'pg_class'::regclass, indexrelid FROM pg_index WHERE indrelid IN (TABLE tables)
    UNION SELECT tableoid, oid FROM pg_trigger WHERE tgrelid IN (TABLE tables) AND NOT tgisinternal
)
SELECT o.type, o.identity, obj_description(objid, classid::regclass::name) AS comment
FROM everything, pg_identify_object(classid, objid, 0) o;

-- These are the kinds of object.
SELECT DISTINCT type FROM objects ORDER BY type;

-- None lacks a comment.
SELECT type, identity FROM objects WHERE comment IS NULL ORDER BY type, identity;

DROP VIEW objects;
DROP EXTENSION syncsub CASCADE;
