/*-------------------------------------------------------------------------
 *
 * procedure.c
 *	  The procedures that catch a subscription up and rebuild it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/arguments.h"
#include "replay/backlog.h"
#include "delivery/callback.h"
#include "pg/lock.h"
#include "subscription/misses.h"
#include "subscription/checkpoint.h"
#include "replay/batch.h"
#include "subscription/catalog.h"
#include "pg/xact.h"
#include "store/writers_lock.h"

#define NOTICE_INTERVAL_MS 1000

/* A running subscription tries to catch up on this many without a pause. */
#define FEW_MISSES 100

typedef struct Command
{
	SyncsubReplay replay;
	Form_pg_proc reset; /* NULL to catch up */
	TimestampTz next_notice;
} Command;

static void
report(Command *command, bool finished)
{
	const SyncsubReplay *replay = &command->replay;
	TimestampTz now = GetCurrentTimestamp();

	if (!finished && now < command->next_notice)
		return;
	command->next_notice = TimestampTzPlusMilliseconds(now, NOTICE_INTERVAL_MS);
	ereport(
		NOTICE,
		errmsg("subscription \"%s\": %lld of %lld %s done, %lld a second",
			   replay->id, (long long) replay->done, (long long) replay->total,
			   replay->kind == SYNCSUB_REBUILD ? "positions" : "missed events",
			   (long long) replay->rate));
}

static void
commit(const SyncsubReplay *replay)
{
	if (!replay->holds_writers)
		syncsub_commit(XACT_READ_COMMITTED);
}

static void
wait_for_writers(const SyncsubReplay *replay)
{
	if (!replay->holds_writers)
		syncsub_writers_have_ended(syncsub_open_writers(), true);
}

/* Live deliveries must not overtake a catch-up that takes several batches. */
static void
pause_if_long(SyncsubReplay *replay)
{
	SyncsubSubscription *subscription = syncsub_cache_find(
		syncsub_cache(), replay->subscription);
	int64 checkpoint = syncsub_checkpoint_latest(replay->subscription);

	if (replay->total <= FEW_MISSES)
		return;
	if (!replay->out_of_order)
		syncsub_backlog_check_order(
			subscription, subscription->async ? checkpoint : PG_INT64_MAX);
	syncsub_set_state(replay->subscription, SYNCSUB_PAUSED);
	syncsub_checkpoint_save(replay->subscription, checkpoint, 0, replay->total,
							0);
}

static void
start(Command *command)
{
	SyncsubReplay *replay = &command->replay;
	SyncsubState state;

	replay->subscription = syncsub_subscription_number(replay->id);
	replay->run = syncsub_checkpoint_take_over(replay->subscription);
	state = syncsub_lock_subscription(replay->id, &(int64){0});
	if (replay->holds_writers)
		syncsub_writers_lock_exclusive();

	if (command->reset)
		syncsub_checkpoint_rewind(
			replay->subscription,
			get_namespace_name(command->reset->pronamespace),
			NameStr(command->reset->proname));
	if (command->reset || state == SYNCSUB_REBUILDING)
	{
		replay->kind = SYNCSUB_REBUILD;
		syncsub_set_state(replay->subscription, SYNCSUB_REBUILDING);
		return;
	}
	replay->kind = SYNCSUB_CATCH_UP;
	replay->total = syncsub_misses_count(replay->subscription);
	if (state == SYNCSUB_RUNNING)
		pause_if_long(replay);
}

static void
run_steps(Command *command)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub batch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SyncsubReplay *replay = &command->replay;
	SyncsubStep step = SYNCSUB_STEP_AT_HEAD;

	command->next_notice = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													   NOTICE_INTERVAL_MS);
	while (step != SYNCSUB_STEP_FINISHED)
	{
		if (step == SYNCSUB_STEP_AT_HEAD)
			wait_for_writers(replay);
		syncsub_cache_pin();
		PG_TRY();
		{
			step = syncsub_replay_step(replay);
		}
		PG_FINALLY();
		{
			syncsub_cache_unpin();
		}
		PG_END_TRY();
		if (step != SYNCSUB_STEP_NEARLY)
			commit(replay);
		report(command, step == SYNCSUB_STEP_FINISHED);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* The lock shows syncsub_status that somebody is at work, across commits. */
static void
run_attended(Command *command)
{
	LOCKTAG tag = syncsub_lock_tag(SYNCSUB_LOCK_REPLAY,
								   command->replay.subscription);

	(void) LockAcquire(&tag, ShareLock, true, false);
	PG_TRY();
	{
		commit(&command->replay);
		run_steps(command);
	}
	PG_FINALLY();
	{
		(void) LockRelease(&tag, ShareLock, true);
	}
	PG_END_TRY();
}

static void
run_command(FunctionCallInfo fcinfo, Command *command, const char *name)
{
	SyncsubReplay *replay = &command->replay;
	int isolation = XactIsoLevel;

	PreventCommandIfReadOnly(name);
	replay->id = text_to_cstring(syncsub_arg_name(fcinfo, 0, "id"));
	if (syncsub_queue_is_active())
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s cannot be called from a handler or side effect", name));

	replay->holds_writers = !syncsub_may_commit(fcinfo);
	if (replay->holds_writers)
	{
		syncsub_require_read_committed(
			psprintf("%s in a transaction block", name));
		start(command);
		run_steps(command);
		return;
	}

	/* A mistaken call should not commit what its caller has done so far. */
	syncsub_subscription_number(replay->id);
	syncsub_procedure_begin();
	commit(replay);
	start(command);
	run_attended(command);
	syncsub_commit(isolation);
	syncsub_procedure_end();
}

PG_FUNCTION_INFO_V1(syncsub_catch_up);
Datum
syncsub_catch_up(PG_FUNCTION_ARGS)
{
	Command command = {.replay.out_of_order = DatumGetBool(
						   syncsub_arg(fcinfo, 1, "out_of_order"))};

	run_command(fcinfo, &command, "syncsub_catch_up()");
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(syncsub_rebuild);
Datum
syncsub_rebuild(PG_FUNCTION_ARGS)
{
	Command command = {.reset = syncsub_arg_reset(fcinfo, 1)};

	run_command(fcinfo, &command, "syncsub_rebuild()");
	PG_RETURN_VOID();
}
