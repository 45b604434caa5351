/*-------------------------------------------------------------------------
 *
 * view.c
 *	  What this process knows of a pull subscription's next events.
 *
 * It keeps its lookahead from call to call, so that it reads each part of the
 * log once.  That is only a cache: any process can serve any call.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pull/view.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "store/head.h"
#include "subscription/cache.h"
#include "subscription/checkpoint.h"

/* Under a backlog, the subscription's checkpoint is moved this often. */
#define ADVANCE_MS 200

typedef struct Known
{
	int64 subscription;
	SyncsubLookahead lookahead;
	TimestampTz advanced_at;

} Known;

static MemoryContext context = NULL;
static HTAB *table = NULL;
static uint64 cache_number = 0;

/* All is forgotten when any subscription changes. */
static Known *
find_known(int64 subscription)
{
	uint64 number = syncsub_cache()->number;
	Known *known;
	bool found;

	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "syncsub consumers",
										ALLOCSET_SMALL_SIZES);
	if (cache_number != number)
	{
		MemoryContextReset(context);
		table = hash_create("syncsub consumers", 4,
							&(HASHCTL){.keysize = sizeof(int64),
									   .entrysize = sizeof(Known),
									   .hcxt = context},
							HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		cache_number = number;
	}
	known = hash_search(table, &subscription, HASH_ENTER, &found);
	if (!found)
		*known = (Known){subscription};
	if (known->lookahead.context == NULL)
		known->lookahead.context = AllocSetContextCreate(
			context, "syncsub lookahead", ALLOCSET_SMALL_SIZES);
	return known;
}

bool
syncsub_view_take(SyncsubView *view, int64 subscription)
{
	int64 head = syncsub_head_compute_durable();
	Known *known = find_known(subscription);
	SyncsubCheckpoint checkpoint;

	Assert(syncsub_cache_is_pinned());
	view->subscription = syncsub_cache_find(subscription);
	if (view->subscription == NULL)
		return false;
	checkpoint = syncsub_checkpoint_latest(subscription);
	view->checkpoint = checkpoint.position;
	view->seen_up_to = checkpoint.seen_up_to;
	syncsub_partitions_read(&view->partitions, subscription, view->checkpoint);
	view->reaches_head = syncsub_lookahead_update(
		&known->lookahead, view->subscription, &view->partitions, head);
	view->lookahead = &known->lookahead;
	return true;
}

void
syncsub_view_advance(const SyncsubView *view)
{
	int64 position = syncsub_lookahead_done_up_to(view->lookahead);

	if (position > view->checkpoint)
		syncsub_checkpoint_try_raise(view->subscription->number, position);
}

void
syncsub_view_note_progress(int64 subscription, int partition, int64 position)
{
	Known *known = find_known(subscription);
	const SyncsubPositionList *next =
		partition < known->lookahead.count ?
			&known->lookahead.partitions[partition].list :
			NULL;
	TimestampTz now = GetCurrentTimestamp();
	SyncsubView view;

	if (next && next->count > 0 &&
		next->positions[next->count - 1] > position &&
		known->advanced_at <= now &&
		!TimestampDifferenceExceeds(known->advanced_at, now, ADVANCE_MS))
		return;
	known->advanced_at = now;
	if (syncsub_view_take(&view, subscription))
		syncsub_view_advance(&view);
}

int64
syncsub_pull_done_up_to(int64 subscription)
{
	SyncsubView view;

	return syncsub_view_take(&view, subscription) ?
			   syncsub_lookahead_done_up_to(view.lookahead) :
			   0;
}
