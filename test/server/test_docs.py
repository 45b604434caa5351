"""The SQL in the README and in docs/ runs, and does what its page says.

Each page gets a new database without the extension. support/pages.py explains
how a page states what its SQL does.
"""

import psycopg
import pytest

from support.pages import ROOT, run_page

PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
         if "```sql" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(cluster, page):
    database = cluster.create_database(f"docs_{page.stem}", extension=False)
    with database.connect(prepare_threshold=None) as connection:
        run_page(connection, page.read_text())


@pytest.mark.parametrize("example", [
    "SELECT 1;  -- returns: 2",
    "SELECT 1;  -- returns no rows",
    "SELECT 1;  -- returns 1",
    "SELECT 1;\n\n-- returns: 1\nSELECT 2;",
    "VALUES (1), (2);\n-- returns:\n--   1",
    "SELECT 1;  -- error 22012",
    "SELECT 1 / 0;",
    "SELECT 1 / 0;  -- error 22023",
    "SELECT 1 / 0;  -- error 22012: overflow",
    "SELECT 1",
])
def test_a_wrong_example_is_noticed(cluster, example):
    failures = (AssertionError, pytest.fail.Exception, psycopg.DataError)
    with cluster.connect() as connection, pytest.raises(failures):
        run_page(connection, f"```sql\n{example}\n```")
