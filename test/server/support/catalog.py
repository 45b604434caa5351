"""The extension as the system catalogs describe it, free of OIDs.

Objects are found through pg_depend, so a new one needs no entry here.
"""

from psycopg import sql

# The members, whatever else is in their schema, and the parts of all those.
OBJECTS = """
    WITH RECURSIVE objects (classid, objid) AS (
        SELECT d.classid, d.objid FROM pg_depend d, pg_extension e
        WHERE e.extname = 'syncsub' AND (d.refclassid, d.refobjid) IN (
            (e.tableoid, e.oid), ('pg_namespace'::regclass, e.extnamespace))
        UNION
        SELECT d.classid, d.objid FROM objects o JOIN pg_depend d
            ON (d.refclassid, d.refobjid) = (o.classid, o.objid)
        WHERE d.deptype IN ('a', 'i'))
    SELECT classid::regclass::text, objid, o.type || ' ' || o.identity
    FROM objects, pg_identify_object(classid, objid, 0) o
    WHERE o.identity !~ '^pg_toast[.]|^"RI_ConstraintTrigger'
"""

# A catalog row is compared by all its columns but those that hold OIDs or
# column numbers, or that tell of the object's past.
INCIDENTAL = """
    SELECT attname::text FROM pg_attribute
    WHERE attrelid = %s::regclass AND attname !~ 'owner$' AND (
        atttypid = ANY ('{oid, oid[], oidvector, int2[], int2vector, xid,
                          pg_node_tree, aclitem[]}'::regtype[])
        OR attname ~ '^rel(pages|tuples|all|natts|has)'
        OR attname IN ('adnum', 'extcondition', 'attnum', 'atthasmissing',
                       'attmissingval'))
"""

# These say what the columns that are left out mean; `o` is the catalog row.
DEFINITIONS = {
    "pg_attrdef": "pg_get_expr(adbin, adrelid)",
    "pg_class": """jsonb_build_array(
        reloftype::regtype, pg_get_indexdef(oid),
        (SELECT to_jsonb(s) - 'seqrelid' FROM pg_sequence s
         WHERE seqrelid = o.oid),
        (SELECT ARRAY[indisvalid, indisclustered, indisreplident]
         FROM pg_index WHERE indexrelid = o.oid),
        (SELECT reloptions FROM pg_class WHERE oid = o.reltoastrelid))""",
    "pg_constraint": "pg_get_constraintdef(oid)",
    "pg_event_trigger": "evtfoid::regprocedure",
    "pg_extension": """ARRAY(
        SELECT ARRAY[relation::regclass::text, condition]
        FROM unnest(extconfig, extcondition) marks (relation, condition)
        ORDER BY 1)""",
    "pg_proc": "CASE WHEN prokind <> 'a' THEN pg_get_functiondef(oid) END",
    "pg_rewrite": "pg_get_ruledef(oid)",
    "pg_trigger": "pg_get_triggerdef(oid)",
    "pg_type": """jsonb_build_array(
        format_type(typbasetype, typtypmod), typcollation::regcollation,
        ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = o.oid
              ORDER BY enumsortorder))""",
}
ROW = """
    SELECT to_jsonb(o) - %(incidental)s::text[] || jsonb_build_object(
        'definition', {definition},
        'comment', (SELECT description FROM pg_description WHERE
            (classoid, objoid, objsubid) = (o.tableoid, o.oid, 0)),
        'depends on', ARRAY(
            SELECT DISTINCT deptype::text || ' ' ||
                pg_describe_object(refclassid, refobjid, refobjsubid)
            FROM pg_depend WHERE (classid, objid) = (o.tableoid, o.oid)
            ORDER BY 1),
        'initial privileges', ARRAY(
            SELECT item::text FROM pg_init_privs, unnest(initprivs) item
            WHERE (classoid, objoid) = (o.tableoid, o.oid) ORDER BY 1))
    FROM {catalog} o WHERE oid = %(oid)s
"""

# PostgreSQL may stamp a column with pg_attver, which tells when it was made.
COLUMNS = """
    SELECT attname, to_jsonb(a) - %s::text[] || jsonb_build_object(
        'place', row_number() OVER (ORDER BY attnum),
        'type', format_type(atttypid, atttypmod),
        'collation', attcollation::regcollation,
        'attoptions', ARRAY(SELECT option FROM unnest(attoptions) option
                            WHERE option !~ '^pg_attver='),
        'comment', col_description(attrelid, attnum))
    FROM pg_attribute a WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
"""
PRIVILEGES = """
    WITH acls (classid, objid, objsubid, acl) AS (
        SELECT tableoid, oid, 0, coalesce(relacl, acldefault('r', relowner))
        FROM pg_class UNION ALL
        SELECT 'pg_class'::regclass, attrelid, attnum, attacl
        FROM pg_attribute WHERE attacl IS NOT NULL UNION ALL
        SELECT tableoid, oid, 0, coalesce(proacl, acldefault('f', proowner))
        FROM pg_proc UNION ALL
        SELECT tableoid, oid, 0, coalesce(typacl, acldefault('T', typowner))
        FROM pg_type UNION ALL
        SELECT tableoid, oid, 0, nspacl FROM pg_namespace),
    ours AS MATERIALIZED (
        SELECT acls.* FROM acls, pg_extension e
        WHERE extname = 'syncsub' AND (classid, objid) IN (
            SELECT classid, objid FROM pg_depend
            WHERE (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e')
            UNION SELECT 'pg_namespace'::regclass, extnamespace))
    SELECT CASE grantee WHEN 0 THEN 'public' ELSE grantee::regrole::text END,
        privilege_type || ' on ' || o.type || ' ' || o.identity
            || CASE WHEN is_grantable THEN ' with grant option' ELSE '' END
    FROM ours, aclexplode(acl), pg_identify_object(classid, objid, objsubid) o
    WHERE grantee <> grantor
"""
FUNCTIONS = """
    SELECT p.* FROM pg_proc p
    JOIN pg_depend d ON (classid, objid, deptype) = (p.tableoid, p.oid, 'e')
    JOIN pg_extension e ON (refclassid, refobjid) = (e.tableoid, e.oid)
    WHERE extname = 'syncsub'
"""


def version(conn):
    return conn.execute("""
        SELECT extversion FROM pg_extension WHERE extname = 'syncsub'
    """).fetchone()[0]


def describe(conn):
    """Map (object, property) to its value; privileges are properties too."""
    objects = conn.execute(OBJECTS).fetchall()
    incidental = {
        catalog: [name for name, in conn.execute(INCIDENTAL, [catalog])]
        for catalog in {"pg_attribute", *(row[0] for row in objects)}}
    found = {}
    for catalog, oid, name in objects:
        query = sql.SQL(ROW).format(
            catalog=sql.Identifier(catalog),
            definition=sql.SQL(DEFINITIONS.get(catalog, "NULL")))
        found[name] = conn.execute(query, {
            "incidental": incidental[catalog], "oid": oid}).fetchone()[0]
        if catalog == "pg_class" and not name.startswith("index "):
            for column, row in conn.execute(
                    COLUMNS, [incidental["pg_attribute"], oid]):
                found[f"column {column} of {name}"] = row
    for role, held in privileges(conn).items():
        found[f"role {role}"] = dict.fromkeys(held, "granted")
    return {(name, key): value
            for name, row in found.items() for key, value in row.items()}


def differences(left, right):
    """Where two descriptions differ, with the value from each."""
    pairs = {key: (left.get(key, "absent"), right.get(key, "absent"))
             for key in sorted({*left, *right})}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def privileges(conn):
    """What each role but the owner holds on the members and their schema."""
    held = {}
    for role, privilege in conn.execute(PRIVILEGES):
        held.setdefault(role, set()).add(privilege)
    return held


def signatures(conn):
    """Each function's OID, name, kind, and argument and result types."""
    return set(conn.execute(f"""
        SELECT oid, proname, prokind, oidvectortypes(proargtypes),
               pg_get_function_result(oid)
        FROM ({FUNCTIONS}) functions
    """))


def c_functions_for_users(conn):
    return {name for name, in conn.execute(f"""
        SELECT proname FROM ({FUNCTIONS}) functions
        WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'c')
          AND coalesce(obj_description(oid, 'pg_proc'), '') !~ '^internal:'
    """)}
