/*-------------------------------------------------------------------------
 *
 * order.c
 *	  Checking that a catch-up would keep the order of events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "replay/order.h"
#include "store/reader.h"
#include "store/stream.h"
#include "subscription/misses.h"

/*
 * Starts on the events that must not have been handled before this one: those
 * that follow in its stream, or for an exclusive subscription in the store.
 */
static void
scan_successors(SyncsubScan *scan, const SyncsubSubscription *subscription,
				const SyncsubEvent *missed, Snapshot snapshot)
{
	if (subscription->exclusive)
	{
		ScanKeyData after = syncsub_key_int(1, BTGreaterStrategyNumber,
											syncsub_event_position(missed));

		syncsub_scan_begin(scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
						   snapshot);
		syncsub_scan_seek(scan, &after, 1);
	}
	else
		syncsub_stream_scan(scan, DatumGetTextPP(missed->values[EVENT_STREAM]),
							DatumGetInt64(missed->values[EVENT_VERSION]),
							AccessShareLock, snapshot);
}

/*
 * A scan allocates as it goes, so it must move in the memory that it began in.
 */
static SyncsubMissKind
find_miss(SyncsubScan *misses, int64 subscription, int64 position)
{
	MemoryContext caller = MemoryContextSwitchTo(misses->slot->tts_mcxt);
	SyncsubMissKind kind = syncsub_misses_find(misses, subscription, position);

	MemoryContextSwitchTo(caller);
	return kind;
}

/*
 * Looks at the next such event that the subscription matches.  If that is
 * missed too, its own check will look further.
 */
static void
check_successor(SyncsubSubscription *subscription, const SyncsubEvent *missed,
				int64 seen_up_to, SyncsubScan *misses)
{
	SyncsubScan scan;

	scan_successors(&scan, subscription, missed, misses->snapshot);
	while (syncsub_scan_next(&scan, ForwardScanDirection))
	{
		int64 position = syncsub_scan_int(&scan, EVENT_POSITION);
		SyncsubMissKind kind;
		SyncsubEvent later;

		if (position > seen_up_to)
			break;
		if (!syncsub_subscription_takes_type(
				subscription, syncsub_scan_value(&scan, EVENT_TYPE)))
			continue;
		kind = find_miss(misses, subscription->number, position);
		if (kind == SYNCSUB_MISSED)
			break;
		syncsub_reader_get_event(&scan, &later);
		if (kind == SYNCSUB_NOT_MISSED &&
			syncsub_would_receive(subscription, &later, NULL))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" cannot catch up in order",
					   subscription->id),
				errdetail("It missed %s, and has since handled %s.",
						  syncsub_describe_event(missed),
						  syncsub_describe_event(&later)),
				subscription->pull ?
					errhint(
						"Pass out_of_order => true if the order does not matter.") :
					errhint(
						"Rebuild it, or pass out_of_order => true if the order does not matter."));
	}
	syncsub_scan_end(&scan);
}

void
syncsub_check_order(SyncsubSubscription *subscription,
					const SyncsubPartitions *seen)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub order check", ALLOCSET_DEFAULT_SIZES);
	SyncsubScan misses;
	SyncsubScan probe;
	SyncsubScan events;
	int64 position;

	syncsub_misses_scan(&misses, subscription->number, 0,
						SYNCSUB_TRANSACTION_SNAPSHOT);
	syncsub_scan_begin(&events, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   SYNCSUB_TRANSACTION_SNAPSHOT);

	/*
 * Successors are read with this snapshot too, so that each is seen with its
 * miss.
 */
	syncsub_misses_scan(&probe, subscription->number, 0,
						SYNCSUB_TRANSACTION_SNAPSHOT);

	while ((position = syncsub_misses_next(&misses)) != 0)
	{
		MemoryContext caller;
		SyncsubEvent missed;

		if (!syncsub_scan_find(&events, position))
			continue;
		caller = MemoryContextSwitchTo(context);
		syncsub_reader_get_event(&events, &missed);
		if (subscription->exclusive || !missed.nulls[EVENT_STREAM])
			check_successor(subscription, &missed,
							syncsub_partitions_checkpoint(
								seen, syncsub_event_stream(&missed)),
							&probe);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	syncsub_scan_end(&events);
	syncsub_scan_end(&probe);
	syncsub_scan_end(&misses);
	MemoryContextDelete(context);
}
