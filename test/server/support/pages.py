"""Runs the SQL of a page of the docs, and checks what the page claims.

A page's ```sql blocks run in order on one connection, a statement at a time
and in autocommit mode, as in psql. A statement must succeed, unless the
comment after it says otherwise:

    SELECT 1 + 1;           -- returns: 2
    SELECT 1 WHERE false;   -- returns no rows
    SELECT 1 / 0;           -- error 22012: division by zero
    VALUES (1, 'a'), (2, NULL);
    -- returns:
    --   1 | a
    --   2 | NULL

Values are in PostgreSQL's text form, and spaces around them do not count. The
text after an SQLSTATE is optional, and must be part of the error's message.
Other comments are prose. What cannot run, like a signature, goes in ```text.
"""

import re
from pathlib import Path

import psycopg
import pytest

ROOT = Path(__file__).parents[3]
BLOCK = re.compile(r"^ *```sql\n(.*?)^ *```", re.DOTALL | re.MULTILINE)

# A semicolon, or one of the things that can hide one.
TOKEN = re.compile(r"""; | '[^']*' | "[^"]*" | --[^\n]* | (\$\w*\$).*?\1""",
                   re.DOTALL | re.VERBOSE)
# The comments that follow a statement with no empty line between.
COMMENTS = re.compile(r"(?: *\n? *--.*)*")
CLAIM = re.compile(r"""
    --\ (?: returns: (?P<rows> .* (?: \n\ *--\ \ .* )* )
          | (?P<no_rows> returns\ no\ rows ) $
          | error\ (?P<sqlstate> [0-9A-Z]{5} ) (?: :\ (?P<message> .* ) )? $ )
""", re.MULTILINE | re.VERBOSE)
CLAIM_WORD = re.compile(r"-- *(returns|error)\b", re.IGNORECASE)


def statements(block):
    """Each statement with its claim, which is None if it makes none."""
    block = block.rstrip()
    while block:
        ends = [token.end() for token in TOKEN.finditer(block)
                if token[0] == ";"]
        assert ends, f"no semicolon after: {block}"
        sql, comments = block[:ends[0]], COMMENTS.match(block, ends[0])[0]
        claim = CLAIM.search(comments)
        assert len(CLAIM_WORD.findall(sql + comments)) == bool(claim), (
            f"a claim is malformed or out of place in: {sql}{comments}")
        yield sql, claim
        block = block[len(sql + comments):]


def cells(row):
    return [cell.strip() for cell in row.split("|")]


def claimed_rows(claim):
    lines = re.split(r"\n *--", claim["rows"] or "")
    return [cells(line) for line in lines if line.strip()]


def returned_rows(cursor):
    result = cursor.pgresult
    rows = ([result.get_value(row, column) for column in range(result.nfields)]
            for row in range(result.ntuples))
    return [cells("|".join("NULL" if value is None else value.decode()
                           for value in row)) for row in rows]


def run_page(connection, text):
    for block in BLOCK.findall(text):
        for sql, claim in statements(block):
            if claim and claim["sqlstate"]:
                with pytest.raises(psycopg.Error) as raised:
                    connection.execute(sql)
                error = raised.value.diag
                assert error.sqlstate == claim["sqlstate"], sql
                assert (claim["message"] or "") in error.message_primary, sql
            else:
                cursor = connection.execute(sql)
                if claim:
                    assert returned_rows(cursor) == claimed_rows(claim), sql
