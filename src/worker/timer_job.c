/*-------------------------------------------------------------------------
 *
 * timer_job.c
 *	  A worker's work for timers.
 *
 * Many timers fire in one transaction, and a failure counts only for the first.
 * If another fails or takes long, those before it are fired again, and it is
 * then the first.  If the commit fails, the batches are halved until the
 * culprit is alone.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "delivery/deliver.h"
#include "pg/back_off.h"
#include "pool/seat.h"
#include "store/timers.h"
#include "timer/fire.h"
#include "worker/session.h"
#include "worker/timer_job.h"

/* Each stream of a batch takes a place in the server's lock table. */
#define MAX_BATCH_SIZE 256

#define PUT_OFF_MS 5

static SyncsubFiring firing;
static int batch_size = MAX_BATCH_SIZE;
static TimestampTz not_before = 0;

typedef struct Failure
{
	int64 place;
	const ErrorData *error;
	int exceeded;
} Failure;

static void
fire(void *arg)
{
	syncsub_timers_fire(&firing);
}

static void
record(void *arg)
{
	const Failure *failure = arg;
	const ErrorData *error = failure->error;
	const char *message = failure->exceeded > 0 ?
							  psprintf("the write took longer than %d ms",
									   failure->exceeded) :
							  error->message;
	text *stream = syncsub_timers_fail(
		failure->place, error->sqlerrcode, message,
		failure->exceeded > 0 || !syncsub_asks_for_retry(error));

	if (stream)
		ereport(
			LOG, errcode(error->sqlerrcode),
			errmsg(
				"syncsub timer of stream \"%s\" failed, and will be retried: %s",
				text_to_cstring(stream), message),
			error->context ? errdetail_internal("%s", error->context) : 0);
}

/* Returns how long to leave timers alone. */
static int
deal_with(Failure *failure)
{
	const ErrorData *error = failure->error;

	batch_size = Max(failure->place != 0 ? firing.count - 1 : firing.count / 2,
					 1);
	if (failure->place != 0 ?
			firing.count > 0 && failure->place != firing.first :
			firing.count > 1)
		return 0;
	if (failure->place != 0)
		error = syncsub_session_try(record, failure);
	if (error == NULL)
		return 0;
	if (syncsub_asks_for_retry(error))
		return PUT_OFF_MS;
	ereport(LOG, errcode(error->sqlerrcode),
			errmsg("syncsub worker could not fire timers: %s", error->message));
	return SYNCSUB_MAX_BACK_OFF_MS;
}

bool
syncsub_timer_job_run(text *held)
{
	Failure failure;
	int put_off_ms = 0;

	pgstat_report_activity(STATE_RUNNING, "timers");
	firing = (SyncsubFiring){batch_size, held};
	failure.error = syncsub_session_try_as(NULL, &firing.writer, fire, NULL,
										   &failure.exceeded);
	failure.place = firing.culprit;
	firing.culprit = 0;

	if (failure.error == NULL && firing.count == 0)
		put_off_ms = PUT_OFF_MS;
	else if (failure.error == NULL)
		batch_size = Min(2 * batch_size, MAX_BATCH_SIZE);
	else if (failure.exceeded > 0 || !syncsub_seat_must_give_way())
		put_off_ms = deal_with(&failure);
	not_before = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), put_off_ms);
	pgstat_report_activity(STATE_IDLE, NULL);
	return failure.error == NULL && firing.count > 0;
}

TimestampTz
syncsub_timer_job_not_before(void)
{
	return not_before;
}

int64
syncsub_timer_job_culprit(void)
{
	return firing.culprit;
}
