"""What the feed's bookkeeping costs a write."""

from dataclasses import replace

from model import Comparison, Contestant, Workload
from stores import SYNCSUB, run_sql

# scripts/bench builds this library, which lacks the bookkeeping.
LIBRARY = "$libdir/syncsub_no_feed"
NO_FEED = replace(SYNCSUB, name="no-feed", install=run_sql(f"""
    CREATE EXTENSION syncsub;
    UPDATE pg_proc SET probin = '{LIBRARY}' WHERE probin = '$libdir/syncsub'
"""))

WORKLOADS = [
    Workload(
        "feed-bookkeeping",
        [Contestant(SYNCSUB.name, SYNCSUB, SYNCSUB.append(1)),
         Contestant(NO_FEED.name, NO_FEED, NO_FEED.append(1), check=(
             f"SELECT probin = '{LIBRARY}' FROM pg_proc"
             " WHERE proname = 'syncsub_execute'"))],
        [Comparison([NO_FEED.name], 0.953)]),
]
