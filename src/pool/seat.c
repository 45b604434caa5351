/*-------------------------------------------------------------------------
 *
 * seat.c
 *	  A worker's dealings with the pool: waiting for work, and claiming it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "pg/sleep.h"
#include "pg/timeout.h"
#include "pool/make_way.h"
#include "pool/seat.h"
#include "pool/shared.h"

/*
 * A worker stays this long even if other databases wait, since starting one
 * takes time too.
 */
#define SLICE_MS 200

/* Only a new worker sees changes of the database's settings. */
#define LIFETIME_MS 60000

/* A batch that is asked to give way may go on for this long. */
#define GRACE_MS 500

/* This keeps a worker that dies at once from being started without a pause. */
#define RELAUNCH_MS 100

static SyncsubSeat *my_seat = NULL;
static bool had_claim = false; /* since the last call? */

static int64 culprit = 0;

static TimeoutId ticker;
static volatile sig_atomic_t ticks_asked = 0;

static void
tick(void)
{
	int overdue = ticks_asked - GRACE_MS / SYNCSUB_INTERRUPT_MS;

	if (!my_seat->give_way)
		return;
	ticks_asked++;
	if (overdue >= 0)
		syncsub_interrupt(overdue);
}

/* This runs after the transaction has been rolled back. */
static void
leave(int code, Datum arg)
{
	SyncsubDatabase *database = my_seat->database;
	TimestampTz now = GetCurrentTimestamp();

	syncsub_pool_lock();
	if (my_seat->subscription != 0 && !my_seat->give_way)
		database->loss = (SyncsubLoss){my_seat->subscription, culprit};
	if (code != 0 || my_seat->busy_since != 0)
		database->due_at = Min(
			database->due_at,
			code == 0 ? now : TimestampTzPlusMilliseconds(now, RELAUNCH_MS));
	database->workers--;
	*my_seat = (SyncsubSeat){0};
	if (syncsub_pool->launcher)
		SetLatch(syncsub_pool->launcher);
	syncsub_pool_unlock();
}

Oid
syncsub_seat_take(int number, TimestampTz launched_at)
{
	SyncsubSeat *seat;

	syncsub_pool_attach();
	seat = &syncsub_pool->seats[number];
	syncsub_pool_lock();
	if (seat->database && seat->launched_at == launched_at)
	{
		seat->latch = MyLatch;
		my_seat = seat;
	}
	syncsub_pool_unlock();
	if (my_seat == NULL)
		return InvalidOid;
	on_shmem_exit(leave, 0);
	ticker = RegisterTimeout(USER_TIMEOUT, tick);
	return my_seat->database->oid;
}

static bool
yields_to(const SyncsubDatabase *starved, TimestampTz now)
{
	const SyncsubDatabase *ours = my_seat->database;

	if (starved == NULL || starved == ours ||
		!TimestampDifferenceExceeds(my_seat->launched_at, now, SLICE_MS))
		return false;
	return my_seat->busy_since == 0 || starved->workers == 0 ||
		   starved->workers + 1 < ours->workers ||
		   TimestampDifferenceExceeds(starved->due_at, now, SLICE_MS);
}

static int
count_staying(void)
{
	int count = 0;

	foreach_seat(seat)
		count += seat->database && !seat->leaving;
	return count;
}

static bool
must_leave(TimestampTz now)
{
	if (my_seat->leaving)
		return true;
	if (yields_to(syncsub_pool->starved, now))
	{
		syncsub_pool->starved = NULL;
		return true;
	}
	return count_staying() > syncsub_max_workers ||
		   TimestampDifferenceExceeds(my_seat->launched_at, now, LIFETIME_MS);
}

bool
syncsub_seat_await_call(TimestampTz stay_until, SyncsubCall *call)
{
	SyncsubDatabase *database = my_seat->database;

	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		TimestampTz due_at;
		bool leaving;

		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}

		/* Others have left alone whatever we had claimed, so look again. */
		syncsub_pool_lock();
		due_at = had_claim ? now : database->due_at;
		if (due_at > now)
			my_seat->busy_since = 0;
		leaving = my_seat->leaving = must_leave(now) ||
									 (due_at > now && stay_until <= now);
		if (!leaving && due_at <= now)
		{
			*call = (SyncsubCall){database->asked_at, database->last_served,
								  database->loss};
			database->due_at = SYNCSUB_NEVER;
			database->loss = (SyncsubLoss){0};
			my_seat->busy_since = now;
		}
		syncsub_pool_unlock();
		had_claim = false;
		if (leaving || due_at <= now)
			return !leaving;
		syncsub_sleep_until(Min(due_at, stay_until));
	}
}

void
syncsub_seat_report(int64 head, TimestampTz due_at)
{
	SyncsubDatabase *database = my_seat->database;

	syncsub_pool_lock();
	database->head = Max(database->head, head);
	if (my_seat->subscription != 0)
		syncsub_pool_set_due(database, due_at);
	else
		database->due_at = Min(database->due_at, due_at);
	syncsub_pool_unlock();
}

/*
 * One worker is kept for other subscriptions.  Two of the server's slots go to
 * our launcher and to that of logical replication.
 */
static bool
may_claim(int64 subscription, int partition)
{
	int allowed = Max(Min(syncsub_max_workers, max_worker_processes - 2) - 1,
					  1);

	foreach_seat(seat)
	{
		if (seat->database == my_seat->database &&
			seat->subscription == subscription &&
			(seat->partition == partition || seat->partition == SYNCSUB_WHOLE ||
			 partition == SYNCSUB_WHOLE || --allowed == 0))
			return false;
	}
	return true;
}

bool
syncsub_seat_may_claim(int64 subscription, int partition)
{
	bool allowed;

	syncsub_pool_lock();
	allowed = may_claim(subscription, partition);
	syncsub_pool_unlock();
	return allowed;
}

bool
syncsub_seat_claim(int64 subscription, TransactionId version, int partition)
{
	TimestampTz now = GetCurrentTimestamp();
	bool claimed;

	syncsub_pool_lock();
	claimed = !my_seat->leaving && may_claim(subscription, partition);
	if (claimed)
	{
		if (subscription != SYNCSUB_TIMER_CLAIM)
			my_seat->database->last_served = subscription;
		my_seat->subscription = subscription;
		my_seat->version = version;
		my_seat->partition = partition;
	}
	syncsub_pool_unlock();
	had_claim = true;
	if (!claimed)
		return false;
	if (syncsub_must_keep_off(subscription))
	{
		syncsub_seat_release();
		return false;
	}
	enable_timeout_every(ticker,
						 TimestampTzPlusMilliseconds(now, SYNCSUB_INTERRUPT_MS),
						 SYNCSUB_INTERRUPT_MS);
	return true;
}

void
syncsub_seat_release(void)
{
	disable_timeout(ticker, false);
	if (ticks_asked > 0)
		QueryCancelPending = false;
	ticks_asked = 0;
	syncsub_pool_lock();
	my_seat->subscription = 0;
	my_seat->give_way = false;
	syncsub_pool_unlock();
}

bool
syncsub_seat_must_give_way(void)
{
	return my_seat->give_way;
}

void
syncsub_seat_interrupt_outdated(TransactionId (*version_of)(int64 subscription))
{
	foreach_seat(seat)
	{
		int64 subscription;
		TransactionId version;

		syncsub_pool_lock();
		subscription = seat->database == my_seat->database ?
						   seat->subscription :
						   0;
		version = seat->version;
		syncsub_pool_unlock();
		if (subscription == 0 || version_of(subscription) == version)
			continue;
		syncsub_pool_lock();
		if (seat->subscription == subscription && seat->version == version)
			seat->give_way = true;
		syncsub_pool_unlock();
	}
}

void
syncsub_seat_note_culprit(int64 which)
{
	culprit = which;
}
