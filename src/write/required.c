/*-------------------------------------------------------------------------
 *
 * required.c
 *	  Making sure that required projections are as of a stream's last event.
 *
 * Nobody knows which of them a decider reads, so all are checked.  A whole
 * rebuild that begins later waits for the decider's transaction before its
 * reset.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"

#include "delivery/queue.h"
#include "pg/datum.h"
#include "store/reader.h"
#include "subscription/cache.h"
#include "subscription/checkpoint.h"
#include "subscription/misses.h"
#include "write/required.h"

/* A required subscription has misses only from before it became so. */
static bool
has_missed(int64 subscription, const text *stream)
{
	bool found = false;
	SyncsubScan misses;
	int64 position;

	syncsub_misses_scan(&misses, subscription, 0, SYNCSUB_CHECKPOINT_SNAPSHOT);
	while (!found && (position = syncsub_misses_next(&misses)) != 0)
	{
		SyncsubBatch missed = syncsub_reader_fetch(&position, 1);

		found = missed.count > 0 &&
				syncsub_text_equal(
					PointerGetDatum(syncsub_event_stream(missed.events)),
					PointerGetDatum(stream));
	}
	syncsub_scan_end_and_unlock(&misses, AccessShareLock);
	return found;
}

static void
refuse_owing(const SyncsubSubscription *subscription, const text *stream,
			 const char *hint)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"required subscription \"%s\" has not handled all events of stream \"%s\"",
			subscription->id, text_to_cstring(stream)),
		errdetail("The decider could read a state that is out of date."),
		errhint("%s", hint));
}

static void
check_all(void *stream)
{
	ListCell *cell;

	foreach(cell, syncsub_cache()->required)
	{
		SyncsubSubscription *subscription = lfirst(cell);

		if (subscription->state == SYNCSUB_REBUILDING)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("required subscription \"%s\" is rebuilding",
						   subscription->id),
					errdetail(
						"The decider could read a state that is incomplete."));
		if (syncsub_queue_owes(subscription->number, stream))
			refuse_owing(
				subscription, stream,
				"Decide in the handler of another subscription, whose id sorts after this one's.");
		if (has_missed(subscription->number, stream))
			refuse_owing(subscription, stream,
						 "Deliver them with syncsub_catch_up().");
		if (IsolationUsesXactSnapshot())
			syncsub_checkpoint_check_snapshot(subscription, stream);
	}
}

void
syncsub_require_projections(const text *stream)
{
	syncsub_cache_with_pin(check_all, unconstify(text *, stream));
}
