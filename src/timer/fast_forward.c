/*-------------------------------------------------------------------------
 *
 * fast_forward.c
 *	  Doing a transaction's own background work at once, for tests.
 *
 * It touches only the timers and events that the transaction has stored, and no
 * checkpoint, so it waits for no worker and no other test.  Workers would
 * deliver those events again, and the timers have fired early, so the
 * transaction must not commit.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/pairingheap.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "delivery/queue.h"
#include "pg/contract.h"
#include "pg/extension.h"
#include "replay/own_events.h"
#include "store/replica.h"
#include "store/restore.h"
#include "subscription/cache.h"
#include "timer/fast_forward.h"
#include "timer/schedule.h"

/*
 * Each step passes the old versions of the rows that the chain keeps changing.
 */
#define MAX_CHAIN 5000

/* A timer that is to be fired, unless it has been changed since. */
typedef struct Entry
{
	pairingheap_node node;
	text *stream;
	text *key;
	TimestampTz due;
	int chain; /* how many steps have led to it */
} Entry;

typedef struct Run
{
	TimestampTz until;
	MemoryContext context;
	pairingheap heap;
	int chain;
	int64 work; /* timers and events so far */
	int64 fired;
} Run;

static Run *run = NULL;
static bool must_roll_back = false;

static void
at_end(XactEvent event, void *arg)
{
	if (must_roll_back &&
		(event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"a transaction that has called syncsub_fast_forward() cannot commit"),
			errhint("Call it between BEGIN and ROLLBACK."));
	if (event == XACT_EVENT_ABORT)
		must_roll_back = false;
}

/* The heap gives the greatest first, so the earlier timer is greater. */
static int
compare_entries(const pairingheap_node *left, const pairingheap_node *right,
				void *arg)
{
	const Entry *a = pairingheap_const_container(Entry, node, left);
	const Entry *b = pairingheap_const_container(Entry, node, right);

	if (a->due != b->due)
		return a->due < b->due ? 1 : -1;
	return DatumGetInt32(DirectFunctionCall2(
		bttext_pattern_cmp, PointerGetDatum(b->key), PointerGetDatum(a->key)));
}

static void
note_timer(const SyncsubTimer *timer)
{
	MemoryContext caller;
	Entry *entry;

	if (timer->due > run->until)
		return;
	caller = MemoryContextSwitchTo(run->context);
	entry = palloc(sizeof(Entry));
	*entry = (Entry){
		.stream = DatumGetTextPCopy(PointerGetDatum(timer->stream)),
		.key = DatumGetTextPCopy(PointerGetDatum(timer->key)),
		.due = timer->due,
		.chain = run->chain};
	pairingheap_add(&run->heap, &entry->node);
	MemoryContextSwitchTo(caller);
}

static void
note_own_timers(void)
{
	TimestampTz last = Max(run->until, GetCurrentTimestamp());
	SyncsubScan scan;

	syncsub_lock_relation(SYNCSUB_TIMERS, RowExclusiveLock);
	syncsub_timers_scan(&scan);
	while (syncsub_scan_next(&scan, ForwardScanDirection) &&
		   syncsub_timers_fire_at(&scan) <= last)
	{
		if (syncsub_scan_is_ours(&scan))
		{
			SyncsubTimer timer = syncsub_timers_unpack(&scan);

			note_timer(&timer);
		}
	}
	syncsub_scan_end(&scan);
}

static void
count_step(int64 work)
{
	run->work += work;
	if (++run->chain > MAX_CHAIN || run->work > SYNCSUB_MAX_EVENTS)
		ereport(
			ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
			errmsg(
				"the chain of timers and asynchronous handlers does not end"),
			errdetail(
				"The limits are %d steps that each follow from the last, and %d timers and deliveries in all.",
				MAX_CHAIN, SYNCSUB_MAX_EVENTS),
			errhint(
				"Make a handler stop writing or scheduling, or pass an earlier time."));
}

static void
fire(const Entry *entry)
{
	SyncsubTimer timer;
	SyncsubWrite write;

	if (!syncsub_timers_find_own(entry->stream, entry->key, &timer) ||
		timer.due != entry->due)
		return;
	run->chain = entry->chain;
	count_step(1);
	syncsub_timer_prepare_write(&timer, &write);
	if (!syncsub_timers_take(&timer))
		elog(ERROR, "could not delete a timer of this transaction");
	syncsub_write(&write);
	CommandCounterIncrement();
	run->fired++;
}

static void
work_off(void *arg)
{
	MemoryContext context = AllocSetContextCreate(run->context, "syncsub step",
												  ALLOCSET_DEFAULT_SIZES);

	note_own_timers();
	MemoryContextSwitchTo(context);
	for (;;)
	{
		int64 delivered = syncsub_deliver_own_events();

		if (delivered > 0)
			count_step(delivered);
		else if (pairingheap_is_empty(&run->heap))
			break;
		else
			fire(pairingheap_container(Entry, node,
									   pairingheap_remove_first(&run->heap)));
		MemoryContextReset(context);
	}
}

int64
syncsub_run_fast_forward(TimestampTz until)
{
	static bool registered = false;
	Run state = {.until = until, .heap.ph_compare = compare_entries};
	MemoryContext caller;

	if (run || syncsub_queue_is_active())
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"syncsub_fast_forward() cannot be called from a handler or side effect"));
	syncsub_refuse_on_replica("syncsub_fast_forward()");
	syncsub_refuse_during_restore("syncsub_fast_forward()");
	if (!registered)
		RegisterXactCallback(at_end, NULL);
	registered = must_roll_back = true;

	state.context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub fast forward", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(state.context);
	run = &state;
	syncsub_timer_observer = note_timer;
	PG_TRY();
	{
		syncsub_cache_with_pin(work_off, NULL);
	}
	PG_FINALLY();
	{
		syncsub_timer_observer = NULL;
		run = NULL;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(state.context);
	return state.fired;
}
