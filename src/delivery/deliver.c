/*-------------------------------------------------------------------------
 *
 * deliver.c
 *	  Calling the handlers that have something due.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/memutils.h"

#include "delivery/deliver.h"
#include "pg/timeout.h"
#include "pg/xact.h"
#include "store/reader.h"
#include "store/types.h"
#include "store/upcast.h"
#include "subscription/checkpoint.h"
#include "subscription/misses.h"

typedef struct Attempt
{
	const SyncsubDelivery *delivery;
	const char *problem; /* why the handler cannot be called, if so */

	/*
	 * An error's context names "count" of these rows, starting with row "at".
	 */
	TupleDesc desc;
	const Datum *rows;
	int at;
	int count;
} Attempt;

uint64 syncsub_erasure_count = 0;

static int64 timed_position = 0;

static SyncsubEvent
current_event(const Attempt *attempt)
{
	SyncsubEvent event;

	syncsub_deform_row(&event,
					   (SyncsubRow) DatumGetPointer(attempt->rows[attempt->at]),
					   attempt->desc);
	return event;
}

static char *
describe_events(const Attempt *attempt)
{
	SyncsubEvent first = current_event(attempt);

	if (attempt->count == 1)
		return syncsub_describe_event(&first);
	return psprintf("%d events, from %s", attempt->count,
					syncsub_describe_event(&first));
}

/* This can be called for a log line while a subtransaction is aborting. */
static void
add_context(void *arg)
{
	const Attempt *attempt = arg;

	errcontext("subscription \"%s\" handling %s",
			   attempt->delivery->subscription->id, describe_events(attempt));
}

/*
 * Copies the rows that pass the filter, in today's shape, and returns their
 * number.
 */
static int
apply_filter(Attempt *attempt, Datum *passed)
{
	const SyncsubDelivery *delivery = attempt->delivery;
	bool may_be_old = delivery->kind != SYNCSUB_LIVE &&
					  syncsub_types_have_upcasts();
	int count = 0;

	attempt->rows = delivery->rows;
	attempt->count = 1;
	for (int i = 0; i < delivery->count; i++)
	{
		Datum row = delivery->rows[i];
		SyncsubEvent event;

		CHECK_FOR_INTERRUPTS();
		attempt->at = i;
		if (may_be_old || delivery->subscription->predicate)
			syncsub_event_from_row(&event, (SyncsubRow) DatumGetPointer(row));
		if (may_be_old && syncsub_upcast(&event))
			row = PointerGetDatum(syncsub_row_from_event(&event));
		if (syncsub_subscription_accepts(delivery->subscription, &event))
			passed[count++] = row;
	}
	return count;
}

/* Raises 40001 if the handler could not see all of its projection. */
static void
check_snapshot(const Attempt *attempt)
{
	SyncsubEvent event = current_event(attempt);

	syncsub_checkpoint_check_snapshot(
		attempt->delivery->subscription,
		event.nulls[EVENT_STREAM] ? NULL : syncsub_event_stream(&event));
}

/*
 * The other kinds are part of a write or an erasure, which may be a handler's.
 */
static bool
is_timed(const SyncsubDelivery *delivery)
{
	return delivery->kind != SYNCSUB_LIVE && delivery->kind != SYNCSUB_ERASURE;
}

static void
call_handler(Attempt *attempt, Datum *rows, int count)
{
	SyncsubSubscription *subscription = attempt->delivery->subscription;
	SyncsubHandler *handler = &subscription->handler;
	Datum array;

	attempt->rows = rows;
	attempt->at = 0;
	attempt->count = handler->takes_array ? count : 1;
	if (attempt->problem)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" cannot run: %s", subscription->id,
				   attempt->problem),
			errhint(
				"Restore the handler, name another with syncsub_subscribe(..., replace => true), or end the subscription with syncsub_cancel()."));
	if (IsolationUsesXactSnapshot())
		check_snapshot(attempt);
	syncsub_queue_note_cause((SyncsubRow) DatumGetPointer(rows[0]));
	if (is_timed(attempt->delivery) && syncsub_timeout_limit() > 0)
	{
		SyncsubEvent event = current_event(attempt);

		timed_position = attempt->count == count ?
							 syncsub_event_position(&event) :
							 0;
	}
	if (!handler->takes_array && count == 1)
	{
		syncsub_handler_call(handler, rows[0]);
		return;
	}

	/*
	 * After the last call "at" is one past the end.  Let an error then name the
	 * last row.
	 */
	rows[count] = rows[count - 1];
	array = syncsub_row_array(rows, count);
	if (handler->takes_array)
		syncsub_handler_call(handler, array);
	else
		syncsub_handler_call_each(handler, array, &attempt->at);
	pfree(DatumGetPointer(array));
}

static void
make_attempt(void *arg)
{
	Attempt *attempt = arg;
	Datum *passed = palloc(sizeof(Datum) * (attempt->delivery->count + 1));

	int count;
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = add_context,
									.arg = attempt};

	error_context_stack = &context;
	if (is_timed(attempt->delivery))
		syncsub_timeout_start();
	count = apply_filter(attempt, passed);
	if (count > 0)
		call_handler(attempt, passed, count);
	if (is_timed(attempt->delivery))
		syncsub_timeout_stop();
	error_context_stack = context.previous;
	pfree(passed);
}

static bool
is_worker(void)
{
	return MyBgworkerEntry != NULL &&
		   strcmp(MyBgworkerEntry->bgw_library_name, "syncsub") == 0;
}

/*
 * The worker sets a lock timeout itself, so there that error is no fault of the
 * event.
 */
bool
syncsub_asks_for_retry(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ||
		   error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE ||
		   error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
		   (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE && is_worker());
}

static void
skip(const Attempt *attempt, const ErrorData *error)
{
	const SyncsubDelivery *delivery = attempt->delivery;
	SyncsubMisses misses;
	char *events = describe_events(attempt);

	ereport(WARNING, errcode(error->sqlerrcode),
			errmsg("subscription \"%s\" skipped %s: %s",
				   delivery->subscription->id, events, error->message),
			errhint("The gap is recorded in syncsub_missed."));
	pfree(events);

	syncsub_misses_begin(&misses, delivery->repeated);
	for (int i = 0; i < delivery->count; i++)
	{
		SyncsubEvent event;

		syncsub_event_from_row(&event,
							   (SyncsubRow) DatumGetPointer(delivery->rows[i]));
		syncsub_miss(&misses, delivery->subscription, &event, "failed",
					 error->message);
	}
	syncsub_misses_end(&misses);
	syncsub_queue_note_failure();
}

/*
 * Each failure leaks memory, and one call may have a million, hence the
 * context.
 */
static void
attempt_or_skip(Attempt *attempt)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub attempt", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ErrorData *error = syncsub_try(make_attempt, attempt);

	if (error && is_timed(attempt->delivery))
		syncsub_timeout_stop();

	if (error &&
		(syncsub_queue_error_is_foreign() || syncsub_asks_for_retry(error)))
		ReThrowError(error);
	/*
	 * An event handler gets many at once only for speed, so skip just the bad
	 * ones.
	 */
	if (error && !attempt->delivery->subscription->handler.takes_array &&
		attempt->delivery->count > 1)
		syncsub_queue_split();
	else if (error)
		skip(attempt, error);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * A best-effort call reports failures itself, an erasure fails, and a worker
 * counts attempts.
 */
static bool
skips_at_once(const SyncsubDelivery *delivery)
{
	return delivery->subscription->skips &&
		   delivery->kind != SYNCSUB_AFTER_COMMIT &&
		   delivery->kind != SYNCSUB_ERASURE &&
		   (syncsub_max_attempts(delivery->subscription) == 1 || !is_worker());
}

static void
deliver(Attempt *attempt, SyncsubSavedRole *writer)
{
	SyncsubSubscription *subscription = attempt->delivery->subscription;

	/*
	 * The role stays set after the delivery, which saves switching for each
	 * event.
	 */
	if (attempt->problem == NULL)
		syncsub_handler_enter(&subscription->handler, writer);

	if (attempt->problem == NULL && skips_at_once(attempt->delivery))
		attempt_or_skip(attempt);
	else
		make_attempt(attempt);
}

static void
deliver_and_note_failure(Attempt *attempt, SyncsubSavedRole *writer,
						 int64 *failed_at)
{
	PG_TRY();
	{
		deliver(attempt, writer);
	}
	PG_CATCH();
	{
		SyncsubEvent event = current_event(attempt);

		*failed_at = syncsub_event_position(&event);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

static void
read_again(SyncsubDelivery *delivery)
{
	int64 *positions = palloc(sizeof(int64) * delivery->count);
	SyncsubBatch batch;

	for (int i = 0; i < delivery->count; i++)
	{
		SyncsubEvent event;

		syncsub_event_from_row(&event,
							   (SyncsubRow) DatumGetPointer(delivery->rows[i]));
		positions[i] = syncsub_event_position(&event);
	}
	batch = syncsub_reader_fetch(positions, delivery->count);
	for (int i = 0; i < batch.count; i++)
		delivery->rows[i] = PointerGetDatum(
			syncsub_row_from_event(&batch.events[i]));
	delivery->count = batch.count;
}

static void
empty_queue(int64 *failed_at)
{
	uint64 erasures = syncsub_erasure_count;
	SyncsubSavedRole writer = {0};
	SyncsubDelivery delivery;

	while (syncsub_queue_take(&delivery))
	{
		Attempt attempt = {.delivery = &delivery, .rows = delivery.rows};

		if (unlikely(erasures != syncsub_erasure_count) &&
			delivery.kind != SYNCSUB_LIVE)
			read_again(&delivery);
		if (delivery.count == 0)
		{
			syncsub_queue_finish(&delivery);
			continue;
		}
		attempt.problem = syncsub_handler_problem(
			&delivery.subscription->handler);
		attempt.desc = syncsub_pin_event_desc();
		if (failed_at && delivery.kind != SYNCSUB_LIVE)
			deliver_and_note_failure(&attempt, &writer, failed_at);
		else
			deliver(&attempt, &writer);
		ReleaseTupleDesc(attempt.desc);
		syncsub_queue_finish(&delivery);
	}
	syncsub_role_restore(&writer);
}

void
syncsub_deliver_due(void)
{
	empty_queue(NULL);
}

/* Only the events of one call can be delivered together. */
static bool
begins_call(const SyncsubStored *stored, int i)
{
	const SyncsubEvent *events = stored->batch.events;

	if (i == 0 ||
		(stored->repeated && stored->repeated[i] != stored->repeated[i - 1]))
		return true;
	return stored->subscription->handler.takes_array &&
		   !syncsub_same_write(&events[i - 1], &events[i]);
}

static void
deliver_stored(void *arg)
{
	const SyncsubStored *stored = arg;

	for (int i = 0; i < stored->batch.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (begins_call(stored, i))
			syncsub_queue_add_call(0);
		syncsub_queue_add_event(&stored->batch.events[i], stored->kind,
								stored->repeated && stored->repeated[i]);
		syncsub_queue_add_recipient(stored->subscription);
	}
	empty_queue(stored->failed_at);
}

void
syncsub_deliver_stored(const SyncsubStored *stored)
{
	syncsub_queue_run(deliver_stored, unconstify(SyncsubStored *, stored));
}

int64
syncsub_last_timed_position(void)
{
	return timed_position;
}
