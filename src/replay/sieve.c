/*-------------------------------------------------------------------------
 *
 * sieve.c
 *	  Sorting out the events of the feed that are not to go to the handler now.
 *
 * An event can have a miss before the checkpoint gets to it: one that an import
 * made, or one for its own failure, which is recorded first.  The feed passes
 * over such an event.  A rebuild instead delivers it, unless the failure was in
 * that very rebuild.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/tuptable.h"

#include "pg/datum.h"
#include "replay/sieve.h"
#include "store/reader.h"

static bool
is_rebuilding(const SyncsubSieve *sieve)
{
	return sieve->subscription->state == SYNCSUB_REBUILDING;
}

/*
 * Only a new subscription is rebuilt by a worker, so its failures are all from
 * that rebuild.
 */
static bool
stays(const SyncsubSieve *sieve, SyncsubScan *miss)
{
	return !is_rebuilding(sieve) ||
		   syncsub_scan_int(miss, MISS_POSITION) <= sieve->after ||
		   (sieve->subscription->rebuilt_by_worker &&
			!slot_attisnull(miss->slot, MISS_SQLSTATE + 1));
}

void
syncsub_sieve_begin(SyncsubSieve *sieve,
					const SyncsubSubscription *subscription, int64 after)
{
	sieve->subscription = subscription;
	sieve->after = after;

	sieve->next_miss = is_rebuilding(sieve) &&
							   !subscription->rebuilt_by_worker ?
						   PG_INT64_MAX :
						   0;
	sieve->streams = NULL;
	syncsub_misses_lock_table();
	syncsub_scan_begin(&sieve->misses, SYNCSUB_MISSES_BY_POSITION,
					   AccessShareLock, SYNCSUB_TRANSACTION_SNAPSHOT);
	syncsub_holds_scan(&sieve->holds, SYNCSUB_TRANSACTION_SNAPSHOT);
	if (!syncsub_holds_exist(&sieve->holds, subscription->number))
		return;
	syncsub_scan_end(&sieve->holds);
	syncsub_holds_scan(&sieve->holds, SYNCSUB_TRANSACTION_SNAPSHOT);
	sieve->streams = syncsub_text_table("syncsub held streams",
										sizeof(SyncsubHeldStream));
}

static int64
find_first_hold(SyncsubSieve *sieve, const text *stream)
{
	SyncsubHoldKind kind;

	syncsub_holds_seek(&sieve->holds, sieve->subscription->number, stream);
	while ((kind = syncsub_holds_next(&sieve->holds, sieve->subscription)) !=
		   SYNCSUB_HOLD_NONE)
	{
		if (kind != SYNCSUB_HOLD_VOID && stays(sieve, &sieve->holds))
			return syncsub_scan_int(&sieve->holds, MISS_POSITION);
		if (is_rebuilding(sieve) && !sieve->subscription->rebuilt_by_worker &&
			kind != SYNCSUB_HOLD_VOID)
			break;
	}
	return PG_INT64_MAX;
}

static bool
is_held(SyncsubSieve *sieve, SyncsubScan *scan)
{
	SyncsubHeldStream *entry;
	SyncsubEvent event;
	text *stream;
	bool found;

	syncsub_reader_peek(scan, &event);
	stream = syncsub_subscription_stream(sieve->subscription, &event);
	entry = hash_search(sieve->streams, &stream, HASH_ENTER, &found);
	if (!found)
	{
		entry->stream = DatumGetTextPCopy(PointerGetDatum(stream));
		entry->from = find_first_hold(sieve, stream);
	}
	return entry->from < syncsub_event_position(&event);
}

SyncsubVerdict
syncsub_sieve_test(SyncsubSieve *sieve, SyncsubScan *event)
{
	int64 position = syncsub_scan_int(event, EVENT_POSITION);

	if (sieve->next_miss < position)
		sieve->next_miss = syncsub_misses_skip_to(
			&sieve->misses, sieve->subscription->number, position);
	if (sieve->next_miss == position && stays(sieve, &sieve->misses))
		return SYNCSUB_SPARE;
	return sieve->streams && is_held(sieve, event) ? SYNCSUB_HOLD :
													 SYNCSUB_DELIVER;
}

void
syncsub_sieve_end(SyncsubSieve *sieve)
{
	syncsub_scan_end(&sieve->holds);
	syncsub_scan_end(&sieve->misses);
}
