/*-------------------------------------------------------------------------
 *
 * empty_range.c
 *	  Remembering the parts of the feed that have no event of some types.
 *
 * A consumer of a rare type passes the position of its last event again and
 * again.  Without this, each call would read all that has been written since.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/extension.h"
#include "pg/lock.h"
#include "pg/watch.h"
#include "store/empty_range.h"
#include "store/head.h"

/* A pooled connection serves several consumers. */
#define MAX_RANGES 64

typedef struct Range
{
	Datum types;
	int64 after;
	int64 up_to;
} Range;

static List *ranges = NIL; /* the latest last */

static Oid events = InvalidOid;
static SyncsubWatch watch = {&events, 1};
static uint64 valid_at = 0;

static void
drop_range(Range *range)
{
	ranges = list_delete_ptr(ranges, range);
	pfree(DatumGetPointer(range->types));
	pfree(range);
}

static Range *
find_range(ArrayType *types, int64 position)
{
	ListCell *cell;

	/* The table may have been replaced. */
	while (valid_at != syncsub_watch_changes(&watch) && ranges != NIL)
		drop_range(linitial(ranges));
	events = syncsub_extension()->rels[SYNCSUB_EVENTS];
	valid_at = syncsub_watch_changes(&watch);

	foreach(cell, ranges)
	{
		Range *range = lfirst(cell);

		if (range->after <= position && position <= range->up_to &&
			datumIsEqual(range->types, PointerGetDatum(types), false, -1))
			return range;
	}
	return NULL;
}

int64
syncsub_empty_range_skip(ArrayType *types, int64 after)
{
	const Range *range = find_range(types, after);

	return range ? Max(after, Min(range->up_to, syncsub_head_known_durable())) :
				   after;
}

void
syncsub_empty_range_note(ArrayType *types, int64 after, int64 up_to)
{
	Range *range = find_range(types, after);
	MemoryContext caller;

	/* Our own erasure may yet be rolled back. */
	if (up_to <= after ||
		syncsub_lock_is_ours(SYNCSUB_LOCK_ERASURE, 0, ExclusiveLock))
		return;
	if (range)
	{
		range->up_to = Max(range->up_to, up_to);
		return;
	}
	if (list_length(ranges) == MAX_RANGES)
		drop_range(linitial(ranges));
	caller = MemoryContextSwitchTo(TopMemoryContext);
	range = palloc(sizeof(Range));
	*range = (Range){datumCopy(PointerGetDatum(types), false, -1), after,
					 up_to};
	ranges = lappend(ranges, range);
	MemoryContextSwitchTo(caller);
}
