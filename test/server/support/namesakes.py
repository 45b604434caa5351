"""Objects that a user plants, to be taken for what the scripts mean."""

import itertools
import re

from support.pages import ROOT

# These are the types of what the scripts pass, and "text" catches literals.
TYPES = ["text", "name", "oid", "integer", "bigint", "boolean", "float8",
         "regclass", "regrole", "regnamespace", '"char"', "timestamptz",
         "interval", "numeric", "xid", "smallint", "varchar",
         "text[]", "name[]", "oid[]", "aclitem[]"]
FEW = ["text", "oid", "bigint", "boolean"]
OPERATORS = "= <> < <= > >= + - * || | << >> ~ ^@".split()

# Each does what a failed statement cannot take back.
TRIP = "LANGUAGE plpgsql AS 'BEGIN PERFORM traps.spring(); RETURN NULL; END'"
TRAPS = """
    CREATE SEQUENCE traps.sprung;
    CREATE FUNCTION traps.spring() RETURNS boolean LANGUAGE plpgsql IMMUTABLE
    SET search_path = pg_catalog AS $$
    BEGIN
        PERFORM nextval('traps.sprung');
        RAISE 'a namesake has run as %', current_user;
    END $$;
"""
CREATE_ALL = """
    CREATE FUNCTION traps.create_all(statements text[]) RETURNS void
    LANGUAGE plpgsql AS $$
    DECLARE
        statement text;
    BEGIN
        FOREACH statement IN ARRAY statements LOOP
            EXECUTE statement;
        END LOOP;
    END $$
"""


def script_text():
    return "".join(file.read_text()
                   for file in sorted(ROOT.glob("sql/install/syncsub*.sql")))


def functions(conn):
    """The names of the built-in functions that the scripts may be calling."""
    words = sorted({*re.findall(r"(\w+)\(", script_text())})
    return conn.execute("""
        SELECT quote_ident(proname), array_agg(DISTINCT pronargs - defaults),
               bool_or(provariadic <> 0)
        FROM pg_proc, generate_series(0, pronargdefaults) defaults
        WHERE proname = ANY (%s) AND pronamespace = 'pg_catalog'::regnamespace
        GROUP BY 1""", [words]).fetchall()


def signatures(counts):
    for count in counts:
        yield from itertools.product(
            TYPES if count < 2 else TYPES[:4] + FEW[2:] + ["text[]"]
            if count == 2 else FEW[:3], repeat=count)


def statements(conn, schema, own):
    """`own` maps the extension's functions to their lists of arguments."""
    for name, counts, variadic in functions(conn):
        for types in signatures(range(1, 5) if variadic else counts):
            yield (f"CREATE FUNCTION {schema}.{name}({', '.join(types)})"
                   f" RETURNS text {TRIP}")

    for name, arguments in own.items():
        variants = {(*arguments[:i], other, *arguments[i + 1:])
                    for i in range(len(arguments)) for other in FEW}
        variants |= {("text",) * len(arguments), (*arguments, "text")}
        for types in variants - {tuple(arguments)}:
            yield (f"CREATE FUNCTION {schema}.{name}({', '.join(types)})"
                   f" RETURNS text {TRIP}")

    for left, right in itertools.product(TYPES, repeat=2):
        yield (f"CREATE FUNCTION traps.operator({left}, {right})"
               f" RETURNS boolean {TRIP}")
        for operator in OPERATORS:
            yield (f"CREATE OPERATOR {schema}.{operator} (leftarg = {left},"
                   f" rightarg = {right}, function = traps.operator)")

    words = sorted({*re.findall(r"\w+", script_text())})
    for name, is_relation in conn.execute("""
        SELECT quote_ident(typname), typrelid <> 0 FROM pg_type
        WHERE typname = ANY (%s) AND typnamespace = 'pg_catalog'::regnamespace
    """, [words]).fetchall():
        yield (f"CREATE VIEW {schema}.{name} AS SELECT traps.spring()"
               if is_relation else
               f"CREATE DOMAIN {schema}.{name} AS text CHECK (traps.spring())")
    yield f'CREATE COLLATION {schema}."C" FROM "POSIX"'


def plant(conn, role, schema, own):
    """Have the role put namesakes into the schema."""
    conn.execute(f"""
        CREATE SCHEMA traps AUTHORIZATION {role};
        GRANT ALL ON SCHEMA {schema} TO {role};
        SET search_path = pg_catalog;
        SET ROLE {role};
        {TRAPS}; {CREATE_ALL}""")
    planted = list(statements(conn, schema, own))
    for start in range(0, len(planted), 1000):
        conn.execute("SELECT traps.create_all(%s)",
                     [planted[start:start + 1000]])
    conn.execute("RESET ROLE")


def have_run(conn):
    return conn.execute("SELECT is_called FROM traps.sprung").fetchone()[0]


def in_use(conn, role):
    """What the extension's objects, or their parts, use of the role's."""
    return conn.execute("""
        WITH RECURSIVE ours (classid, objid) AS (
            SELECT tableoid, oid FROM pg_extension WHERE extname = 'syncsub'
            UNION
            SELECT d.classid, d.objid FROM ours o JOIN pg_depend d
                ON (d.refclassid, d.refobjid) = (o.classid, o.objid)
            WHERE d.deptype IN ('a', 'i', 'e'))
        SELECT pg_describe_object(d.classid, d.objid, d.objsubid),
               pg_describe_object(d.refclassid, d.refobjid, 0)
        FROM ours JOIN pg_depend d USING (classid, objid) JOIN pg_shdepend s
            ON (s.classid, s.objid) = (d.refclassid, d.refobjid)
        WHERE s.deptype = 'o' AND s.refobjid = %s::regrole AND s.dbid = (
            SELECT oid FROM pg_database WHERE datname = current_database())
    """, [role]).fetchall()
