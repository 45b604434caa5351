/*-------------------------------------------------------------------------
 *
 * shared.h
 *	  The state that sessions, workers and the launcher share.
 *
 * It only says when to look at the tables, and who is looking.  So nothing is
 * lost with it: after a restart, the launcher has each database looked at.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_POOL_SHARED_H
#define SYNCSUB_POOL_SHARED_H

#include "datatype/timestamp.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

#include "pool/seat.h"

#define SYNCSUB_MAX_WORKERS 128
#define SYNCSUB_MAX_DATABASES 512

#define SYNCSUB_NEVER DT_NOEND

/* A database. Its entry is free while it has no worker, and is never due. */
typedef struct SyncsubDatabase
{
	Oid oid;
	int workers;
	TimestampTz due_at;	  /* when a worker is to look for work */
	TimestampTz asked_at; /* when somebody last wanted fresh checkpoints */

	/* The last event that a subscription is known to take. */
	int64 wanted_up_to;
	int64 head;		   /* as a worker last found it */
	int64 last_served; /* the subscription whose turn it was last */
	SyncsubLoss loss;
} SyncsubDatabase;

/* One worker's place in the pool, from its launch to its exit. */
typedef struct SyncsubSeat
{
	SyncsubDatabase *database; /* NULL if the seat is free */
	Latch *latch;			   /* NULL until the process has started */
	TimestampTz launched_at;
	TimestampTz busy_since; /* 0 while it is starting or waiting */
	bool leaving;

	/* What it has claimed. The subscription is 0 between claims. */
	int64 subscription;
	TransactionId version; /* of its row */
	int partition;
	volatile sig_atomic_t give_way; /* is it to end this claim soon? */
} SyncsubSeat;

typedef struct SyncsubPool
{
	LWLock lock; /* protects all of this */
	Latch *launcher;
	TimestampTz launcher_due_at; /* one that is on its way is here by then */
	bool all_visited;			 /* is every database with work listed here? */
	TimestampTz revisit_at;		 /* when one that had to make room is due */
	bool out_of_slots;		  /* did the postmaster refuse the last request? */
	SyncsubDatabase *starved; /* it is next, but there is no free seat */
	int used_seats;			  /* none from here on has ever been used */
	int used_databases;
	SyncsubSeat seats[SYNCSUB_MAX_WORKERS];
	SyncsubDatabase databases[SYNCSUB_MAX_DATABASES];
} SyncsubPool;

extern int syncsub_max_workers;

/* It is NULL until syncsub_pool_attach() has succeeded. */
extern SyncsubPool *syncsub_pool;

/* Loops over the seats, free or not. */
#define foreach_seat(seat)                                                     \
	for (SyncsubSeat * (seat) = syncsub_pool->seats;                           \
		 (seat) < syncsub_pool->seats + syncsub_pool->used_seats; (seat)++)

/* Finds or creates the shared state. Raises if there is no room for it. */
extern void syncsub_pool_attach(void);

extern void syncsub_pool_lock(void);
extern void syncsub_pool_unlock(void);

/* Describes one of our background processes to the postmaster. */
struct BackgroundWorker;
extern void syncsub_pool_describe(struct BackgroundWorker *process,
								  bool launcher);

/* The remaining functions need the lock. None of them raises. */

/*
 * Returns a database's entry, which is made if need be, or NULL if there is no
 * room.
 */
extern SyncsubDatabase *syncsub_pool_database(Oid oid);

/*
 * Returns a worker that will look at the database as soon as it is due, if
 * there is one.
 */
extern SyncsubSeat *syncsub_pool_idle_worker(const SyncsubDatabase *database);

/* Has a worker look at the database at this time or before. */
extern void syncsub_pool_set_due(SyncsubDatabase *database, TimestampTz time);

/* Wakes the launcher, or starts one. */
extern void syncsub_pool_wake_launcher(void);

#endif /* SYNCSUB_POOL_SHARED_H */
