/*-------------------------------------------------------------------------
 *
 * main.c
 *	  A background worker, which feeds subscriptions after commit and fires
 *	  timers.
 *
 * It serves one database.  Each time it is called it looks for work, claims one
 * batch and carries it out.  Between batches it holds no lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "subscription/cache.h"
#include "worker/loss.h"
#include "worker/plan.h"
#include "worker/session.h"
#include "worker/timer_job.h"

/*
 * A worker waits this long for the next call, and longer after it has
 * delivered.
 */
#define STAY_MS 500
#define STAY_AFTER_BATCH_MS 5000

extern PGDLLEXPORT void syncsub_worker_main(Datum seat);

/* Returns how long to stay. */
static int
answer(const SyncsubCall *call)
{
	SyncsubPlan plan = syncsub_plan(call);
	const SyncsubTask *task = &plan.task;
	bool claimed = plan.fires_timers ?
					   syncsub_seat_claim(SYNCSUB_TIMER_CLAIM,
										  InvalidTransactionId,
										  plan.timer_partition) :
					   task->subscription &&
						   syncsub_seat_claim(task->subscription->number,
											  task->subscription->changed_by,
											  task->partition);
	bool delivered = false;

	syncsub_seat_report(plan.head, plan.due_at);
	if (claimed)
	{
		delivered = plan.fires_timers ? syncsub_timer_job_run(plan.held) :
										syncsub_task_run(task);
		syncsub_seat_release();
	}
	if (delivered)
		return STAY_AFTER_BATCH_MS;
	return plan.has_subscriptions || plan.due_at != DT_NOEND ? STAY_MS : 0;
}

void
syncsub_worker_main(Datum seat)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "syncsub worker", ALLOCSET_DEFAULT_SIZES);
	TimestampTz stay_until = 0;
	TimestampTz launched_at;
	SyncsubCall call;
	Oid database;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	memcpy(&launched_at, MyBgworkerEntry->bgw_extra, sizeof(launched_at));
	database = syncsub_seat_take(DatumGetInt32(seat), launched_at);
	if (!OidIsValid(database))
		return;
	BackgroundWorkerUnblockSignals();
	syncsub_session_connect(database);
	syncsub_loss_prepare();

	while (syncsub_seat_await_call(stay_until, &call))
	{
		int stay;

		MemoryContextSwitchTo(context);
		syncsub_cache_pin();
		stay = answer(&call);
		syncsub_cache_unpin();
		MemoryContextReset(context);
		pgstat_report_stat(false);
		stay_until = stay > 0 ?
						 Max(stay_until, TimestampTzPlusMilliseconds(
											 GetCurrentTimestamp(), stay)) :
						 0;
	}
}
