/*-------------------------------------------------------------------------
 *
 * schedule.c
 *	  Setting and removing timers, and turning one into a write.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "delivery/callback.h"
#include "delivery/queue.h"
#include "event/cause.h"
#include "event/parse.h"
#include "pg/contract.h"
#include "pg/datum.h"
#include "pool/request.h"
#include "store/replica.h"
#include "store/restore.h"
#include "store/upcast.h"
#include "timer/schedule.h"

void (*syncsub_timer_observer)(const SyncsubTimer *timer) = NULL;

/* It becomes the time of the events, so it has the same range. */
static void
check_due(TimestampTz due)
{
	struct pg_tm fields;
	fsec_t fraction;

	if (TIMESTAMP_NOT_FINITE(due) ||
		timestamp2tm(due, NULL, &fields, &fraction, NULL, NULL) != 0 ||
		fields.tm_year < 1 || fields.tm_year > 9999)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("due must be a time in the years 1 to 9999"));
}

/* Such a timer could never fire. */
static void
refuse_repeated_ids(const SyncsubBatch *batch)
{
	HTAB *seen = NULL;

	for (int i = 0; i < batch->count && batch->count > 1; i++)
	{
		const SyncsubEvent *event = &batch->events[i];
		char *id;
		text *key;
		bool found;

		if (event->nulls[EVENT_ID])
			continue;
		if (seen == NULL)
			seen = syncsub_text_table("syncsub ids", sizeof(text *));
		id = TextDatumGetCString(event->values[EVENT_ID]);
		key = cstring_to_text(
			psprintf("%zu:%s%s", strlen(id), id,
					 TextDatumGetCString(event->values[EVENT_SOURCE])));
		(void) hash_search(seen, &key, HASH_ENTER, &found);
		if (found)
			ereport(ERROR, errcode(ERRCODE_SYNCSUB_ID_USED),
					errmsg("id \"%s\" in event %d of %d is already used", id,
						   i + 1, batch->count),
					errdetail("An earlier event of this call has it."));
	}
}

static bool
may_change_timers(const char *function)
{
	syncsub_refuse_in_reset();
	syncsub_refuse_on_replica(function);
	syncsub_refuse_during_restore(function);
	return !syncsub_queue_is_repeating();
}

void
syncsub_timer_schedule(text *stream, text *key, TimestampTz due, Jsonb *events)
{
	SyncsubTimer timer = {stream, key, due, JsonbPGetDatum(events)};
	SyncsubBatch batch;

	if (!may_change_timers("syncsub_schedule()"))
		return;
	check_due(due);
	batch = syncsub_parse_events(events);
	if (batch.count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("events must not be an empty array"));
	refuse_repeated_ids(&batch);
	syncsub_require_fit(&batch);

	timer.inherited = syncsub_queue_to_inherit();
	timer.role = GetUserNameFromId(GetUserId(), false);
	syncsub_timers_store(&timer);
	syncsub_worker_request_for_timer(due);
	if (syncsub_timer_observer)
		syncsub_timer_observer(&timer);
}

int64
syncsub_timer_unschedule(text *stream, text *key)
{
	return may_change_timers("syncsub_unschedule()") ?
			   syncsub_timers_delete(stream, key) :
			   0;
}

void
syncsub_timer_prepare_write(const SyncsubTimer *timer, SyncsubWrite *write)
{
	SyncsubBatch batch = syncsub_parse_events(DatumGetJsonbP(timer->events));

	for (int i = 0; i < batch.count; i++)
	{
		if (batch.events[i].nulls[EVENT_TIME])
			syncsub_event_set(&batch.events[i], EVENT_TIME,
							  TimestampTzGetDatum(timer->due));
	}
	syncsub_cause_pass_on(timer->inherited, &batch);
	write->route = SYNCSUB_ATOMIC;
	write->side_effect = InvalidOid;
	syncsub_append_init(&write->append, timer->stream);
	syncsub_append_set_events(&write->append, batch);
}
