/*-------------------------------------------------------------------------
 *
 * loss.c
 *	  Treating a batch that killed its worker like any other that fails.
 *
 * The subscription backs off.  If the handler was ended because it ignored its
 * timeout, that is an attempt on its event.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "delivery/deliver.h"
#include "pg/timeout.h"
#include "replay/failure.h"
#include "store/reader.h"
#include "store/timers.h"
#include "subscription/cache.h"
#include "subscription/misses.h"
#include "worker/loss.h"
#include "worker/timer_job.h"

static void
at_death(int code, Datum arg)
{
	if (syncsub_timer_job_culprit() != 0)
		syncsub_seat_note_culprit(syncsub_timer_job_culprit());
	else if (syncsub_timeout_is_exceeded())
		syncsub_seat_note_culprit(syncsub_last_timed_position());
}

void
syncsub_loss_prepare(void)
{
	before_shmem_exit(at_death, 0);
}

/*
 * Locks the event's partition.  Returns false if that is busy, or has had the
 * event since.
 */
static bool
lock_if_owed(const SyncsubSubscription *subscription, int64 checkpoint,
			 int64 position)
{
	SyncsubBatch found = syncsub_reader_fetch(&position, 1);
	SyncsubPartitions partitions;
	int partition;

	if (found.count == 0)
		return false;
	if (subscription->state == SYNCSUB_REBUILDING)
		return subscription->rebuilt_by_worker && position > checkpoint;
	syncsub_partitions_read(&partitions, subscription->number, checkpoint);
	partition = syncsub_partition_of(syncsub_event_stream(found.events),
									 partitions.count);
	if (partitions.count > 0 &&
		!syncsub_partition_try_lock(subscription->number, partition))
		return false;
	syncsub_partitions_read(&partitions, subscription->number, checkpoint);
	return position > partitions.checkpoints[partition] ||
		   syncsub_misses_contain(subscription->number, position);
}

void
syncsub_loss_record(SyncsubLoss loss)
{
	SyncsubFailure failure = {.sqlstate = ERRCODE_ADMIN_SHUTDOWN,
							  .message = "its worker was terminated"};
	SyncsubSubscription *subscription;
	SyncsubCheckpoint checkpoint;

	if (loss.subscription == SYNCSUB_TIMER_CLAIM && loss.culprit != 0)
		(void) syncsub_timers_fail(loss.culprit, failure.sqlstate,
								   failure.message, false);
	if (loss.subscription <= 0 ||
		!syncsub_checkpoint_lock(loss.subscription, false, &checkpoint) ||
		(subscription = syncsub_cache_find(loss.subscription)) == NULL)
		return;
	if (loss.culprit > 0 &&
		lock_if_owed(subscription, checkpoint.position, loss.culprit))
		failure = (SyncsubFailure){loss.culprit, ERRCODE_QUERY_CANCELED,
								   "the handler ignored its timeout", NULL,
								   true};
	if (syncsub_failure_set_aside(subscription, &failure))
		syncsub_checkpoint_save(loss.subscription, checkpoint.position, NULL);
	else
		syncsub_failure_hold_up(subscription, &checkpoint, &failure);
}
