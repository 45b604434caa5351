/*-------------------------------------------------------------------------
 *
 * best_effort.c
 *	  Writes whose handlers run after the commit.
 *
 * The write records a pending miss for every delivery that it owes.  Each
 * delivery then has a transaction of its own, which claims the miss by deleting
 * it.  So whatever happens, an event has either been handled or is listed as
 * missed, and is never both.
 *
 * An event may be erased before its delivery, so each is read again after its
 * claim.  An erasure that comes later waits for the claimed miss.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "delivery/callback.h"
#include "delivery/deliver.h"
#include "pg/contract.h"
#include "pg/lock.h"
#include "pg/xact.h"
#include "store/reader.h"
#include "store/upcast.h"
#include "store/writers_lock.h"
#include "subscription/exclusive_lock.h"
#include "subscription/misses.h"
#include "write/best_effort.h"
#include "write/last_position.h"

typedef struct Run
{
	SyncsubWrite *write;
	int isolation;
	int first; /* the pending misses of the current delivery */
	int end;
	List *failed; /* subscriptions */
	int failures;
	StringInfoData detail;
} Run;

static SyncsubPending *
pending_at(const Run *run, int i)
{
	return list_nth(run->write->pending, i);
}

static int64
position_at(const Run *run, int i)
{
	return DatumGetInt64(
		run->write->append.batch.events[pending_at(run, i)->event]
			.values[EVENT_POSITION]);
}

static int
compare_pending(const ListCell *left, const ListCell *right)
{
	const SyncsubPending *a = lfirst(left);
	const SyncsubPending *b = lfirst(right);

	return syncsub_delivery_order(a->subscription, a->event, b->subscription,
								  b->event);
}

/*
 * Returns the positions owed to the current subscription, from here up to
 * "end".
 */
static ArrayType *
owed_positions(const Run *run, int end)
{
	Datum *positions = palloc(sizeof(Datum) * (end - run->first));
	int count = 0;

	for (int i = run->first; i < end; i++)
	{
		if (pending_at(run, i)->subscription ==
			pending_at(run, run->first)->subscription)
			positions[count++] = Int64GetDatum(position_at(run, i));
	}
	return construct_array(positions, count, INT8OID, sizeof(int64),
						   FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
}

static void
claim_and_deliver(void *arg)
{
	const Run *run = arg;
	SyncsubSubscription *subscription =
		pending_at(run, run->first)->subscription;
	SyncsubBatch batch;
	const int64 *claimed;
	int count;
	const SyncsubSubscription *current;

	syncsub_writers_lock_shared();

	/* A rebuild will deliver them, after its reset. */
	current = syncsub_cache_find(subscription->number);
	if (current && current->state == SYNCSUB_REBUILDING)
		return;
	if (current)
		syncsub_subscription_check_snapshot(current);
	if (subscription->exclusive)
		syncsub_exclusive_lock(subscription);

	claimed = syncsub_unpack_positions(
		syncsub_misses_claim(subscription->number,
							 owed_positions(run, run->end))
			.all,
		&count);
	batch = syncsub_reader_fetch(claimed, count);
	syncsub_deliver_stored(
		&(SyncsubStored){subscription, batch, SYNCSUB_AFTER_COMMIT});
}

static void
note_failure(Run *run, const char *who, const ErrorData *error)
{
	appendStringInfo(&run->detail, "%s%s failed with SQLSTATE %s: %s",
					 run->failures++ > 0 ? "\n" : "", who,
					 unpack_sql_state(error->sqlerrcode), error->message);
}

/* Returns whether the handler succeeded. */
static bool
deliver_next(Run *run)
{
	SyncsubSubscription *subscription =
		pending_at(run, run->first)->subscription;
	ErrorData *error;

	/*
	 * With a fixed snapshot, whoever had to wait for the exclusive lock would
	 * fail.
	 */
	if (subscription->exclusive && IsolationUsesXactSnapshot())
		syncsub_commit(XACT_READ_COMMITTED);
	error = syncsub_try_commit(claim_and_deliver, run, run->isolation);

	if (error == NULL)
		return true;
	note_failure(run,
				 psprintf("Subscription \"%s\", at position %lld,",
						  subscription->id,
						  (long long) position_at(run, run->first)),
				 error);
	syncsub_misses_fail(subscription->number,
						owed_positions(run, list_length(run->write->pending)),
						error->message);
	syncsub_commit(run->isolation);
	return false;
}

static void
deliver_all(Run *run)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub delivery", ALLOCSET_DEFAULT_SIZES);
	int count = list_length(run->write->pending);

	list_sort(run->write->pending, compare_pending);
	for (run->first = 0; run->first < count; run->first = run->end)
	{
		SyncsubSubscription *subscription =
			pending_at(run, run->first)->subscription;
		MemoryContext caller;
		bool succeeded;

		CHECK_FOR_INTERRUPTS();
		run->end = run->first + 1;
		while (subscription->handler.takes_array && run->end < count &&
			   pending_at(run, run->end)->subscription == subscription)
			run->end++;
		if (list_member_ptr(run->failed, subscription))
			continue;

		caller = MemoryContextSwitchTo(context);
		succeeded = deliver_next(run);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
		if (!succeeded)
			run->failed = lappend(run->failed, subscription);
	}
}

/*
 * The side effect has no miss to claim, so it shares the erasure lock instead.
 */
static void
run_side_effect(void *arg)
{
	const SyncsubWrite *write = arg;
	int count = write->append.batch.count;
	int64 *positions = palloc(sizeof(int64) * count);
	SyncsubBatch batch;

	for (int i = 0; i < count; i++)
		positions[i] = syncsub_event_position(&write->append.batch.events[i]);
	syncsub_lock(SYNCSUB_LOCK_ERASURE, 0, ShareLock);
	batch = syncsub_reader_fetch(positions, count);
	for (int i = 0; i < batch.count; i++)
		(void) syncsub_upcast(&batch.events[i]);
	if (batch.count > 0)
		syncsub_call_side_effect(write->side_effect, &batch);
}

static void
add_context(void *arg)
{
	errcontext("best-effort delivery, after the events were stored");
}

static void
write_and_deliver(void *arg)
{
	Run *run = arg;
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = add_context};
	SyncsubWrite *write = run->write;

	syncsub_write(write);
	syncsub_commit(run->isolation);

	error_context_stack = &context;
	deliver_all(run);
	if (write->stored && run->failures == 0 && OidIsValid(write->side_effect))
	{
		ErrorData *error;

		/* A fixed snapshot would still show what an awaited erasure removed. */
		if (IsolationUsesXactSnapshot())
			syncsub_commit(XACT_READ_COMMITTED);
		error = syncsub_try_commit(run_side_effect, write, run->isolation);
		if (error)
			note_failure(run, "The side effect", error);
	}
	error_context_stack = context.previous;
}

void
syncsub_write_best_effort(SyncsubWrite *write)
{
	Run run = {.write = write, .isolation = XactIsoLevel};

	syncsub_procedure_begin();
	initStringInfo(&run.detail);
	syncsub_cache_with_pin(write_and_deliver, &run);

	if (run.failures > 0)
		ereport(ERROR, errcode(ERRCODE_SYNCSUB_STORED_BUT_FAILED),
				errmsg("the events were stored, up to position %lld, but %s",
					   (long long) write->append.position,
					   run.failed == NIL ? "the side effect failed" :
										   "not every handler succeeded"),
				errdetail_internal("%s", run.detail.data),
				errhint("Do not repeat the write."));
	syncsub_last_position_set(write->append.position);
	syncsub_procedure_end();
}
