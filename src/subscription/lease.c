/*-------------------------------------------------------------------------
 *
 * lease.c
 *	  The lease on a partition of a pull subscription.
 *
 * The row is updated twice for each batch.  Under an old snapshot its versions
 * pile up, so its key is changed now and then: a lookup begins with the latest
 * generation, and passes only that one's versions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/pg_prng.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/datum.h"
#include "pg/extension.h"
#include "pg/spi.h"
#include "store/table_update.h"
#include "subscription/lease.h"
#include "subscription/partitions.h"

#define UPDATES_PER_GENERATION 8

/*
 * A lease is given this much extra, so that a prompt commit need not write it
 * again.
 */
#define COMMIT_USECS 20000

/* Receipts are positive. */
#define NO_RECEIPT 0

/* The leases that this transaction has taken or renewed. */
static List *renewed = NIL;

static SyncsubLease
unpack_row(SyncsubScan *scan)
{
	SyncsubResult row = {1, scan->slot->tts_values, scan->slot->tts_isnull};

	slot_getallattrs(scan->slot);
	return (SyncsubLease){
		.subscription = result_int(row, PARTITION_SUBSCRIPTION),
		.partition = (int) result_int(row, PARTITION_NUMBER),
		.checkpoint = result_int(row, PARTITION_CHECKPOINT),
		.suspect_up_to = result_int(row, PARTITION_SUSPECT_UP_TO),
		.is_taken = !row.nulls[PARTITION_RECEIPT],
		.receipt = result_int(row, PARTITION_RECEIPT),
		.changed_by = HeapTupleHeaderGetXmin(
			ExecFetchSlotHeapTuple(scan->slot, false, NULL)->t_data),
		.from = result_int(row, PARTITION_FROM),
		.up_to = result_int(row, PARTITION_UP_TO),
		.alone = result_bool(row, PARTITION_ALONE),
		.stream = row.nulls[PARTITION_STREAM] ?
					  NULL :
					  DatumGetTextPCopy(row.values[PARTITION_STREAM]),
		.misses = row.nulls[PARTITION_MISSES] ?
					  (Datum) 0 :
					  datumCopy(row.values[PARTITION_MISSES], false, -1),
		.microseconds = result_int(row, PARTITION_TIME),
		.until = result_int(row, PARTITION_UNTIL),
	};
}

/* Begins a scan, and leaves it on the partition if there is one. */
static bool
find_row(SyncsubScan *scan, int64 subscription, int partition)
{
	syncsub_scan_begin(scan, SYNCSUB_PARTITIONS_BY_NUMBER, RowExclusiveLock,
					   SYNCSUB_CHECKPOINT_SNAPSHOT);
	return syncsub_partition_find(scan, subscription, partition);
}

/* A partition that is gone has no lease. */
static SyncsubLease
read_lease(int64 subscription, int partition)
{
	SyncsubLease lease = {0};
	SyncsubScan scan;

	if (find_row(&scan, subscription, partition))
		lease = unpack_row(&scan);
	syncsub_scan_end(&scan);
	return lease;
}

static bool
is_ours(const SyncsubLease *lease)
{
	return TransactionIdIsCurrentTransactionId(lease->changed_by);
}

/*
 * A lease that ends further off than its length means that the clock has been
 * set back.
 */
static bool
has_run_out(const SyncsubLease *lease)
{
	int64 left = lease->until - GetCurrentTimestamp();

	return !is_ours(lease) &&
		   (left <= 0 || left > lease->microseconds + USECS_PER_MINUTE);
}

/*
 * With an older snapshot, a consumer would not see the work of the one before
 * it.
 */
static bool
is_in_snapshot(SyncsubScan *scan)
{
	return !IsolationUsesXactSnapshot() || syncsub_scan_in_snapshot(scan);
}

/* Tells whether the row can be had with a receipt, or with NO_RECEIPT. */
static bool
may_take(const SyncsubLease *lease, SyncsubScan *scan, int64 receipt)
{
	if (receipt == NO_RECEIPT)
		return (!lease->is_taken || has_run_out(lease)) && is_in_snapshot(scan);
	if (!lease->is_taken || (lease->receipt != receipt &&
							 !(lease->receipt == -receipt && is_ours(lease))))
		return false;
	if (!is_in_snapshot(scan))
		syncsub_refuse_snapshot(
			"The lease has changed since this transaction's snapshot.");
	return true;
}

bool
syncsub_lease_is_free(int64 subscription, int partition)
{
	SyncsubScan scan;
	bool result = find_row(&scan, subscription, partition);

	if (result)
	{
		SyncsubLease lease = unpack_row(&scan);

		result = may_take(&lease, &scan, NO_RECEIPT) &&
				 !syncsub_scan_is_busy(&scan);
	}
	syncsub_scan_end(&scan);
	return result;
}

bool
syncsub_lease_lock_if_free(SyncsubLease *lease, int64 subscription,
						   int partition)
{
	return syncsub_lease_lock(lease, subscription, partition, NO_RECEIPT);
}

bool
syncsub_lease_lock(SyncsubLease *lease, int64 subscription, int partition,
				   int64 receipt)
{
	SyncsubRowLock result;

	do
	{
		SyncsubScan scan;

		result = SYNCSUB_ROW_BUSY;
		if (find_row(&scan, subscription, partition))
		{
			*lease = unpack_row(&scan);
			if (may_take(lease, &scan, receipt))
				result = syncsub_row_lock(&scan, receipt != NO_RECEIPT);
		}
		syncsub_scan_end(&scan);
	} while (result == SYNCSUB_ROW_CHANGED);
	return result == SYNCSUB_ROW_LOCKED;
}

void
syncsub_lease_save(const SyncsubLease *lease)
{
	Datum values[PARTITION_NCOLUMNS] = {
		[PARTITION_SUBSCRIPTION] = Int64GetDatum(lease->subscription),
		[PARTITION_NUMBER] = Int64GetDatum(lease->partition),
		[PARTITION_CHECKPOINT] = Int64GetDatum(lease->checkpoint),
		[PARTITION_RECEIPT] = Int64GetDatum(lease->receipt),
		[PARTITION_FROM] = Int64GetDatum(lease->from),
		[PARTITION_UP_TO] = Int64GetDatum(lease->up_to),
		[PARTITION_ALONE] = BoolGetDatum(lease->alone),
		[PARTITION_STREAM] = PointerGetDatum(lease->stream),
		[PARTITION_MISSES] = lease->misses,
		[PARTITION_TIME] = Int64GetDatum(lease->microseconds),
		[PARTITION_UNTIL] = TimestampTzGetDatum(lease->until),
		[PARTITION_SUSPECT_UP_TO] = Int64GetDatum(lease->suspect_up_to),
	};
	bool nulls[PARTITION_NCOLUMNS] = {0};
	bool moves =
		pg_prng_uint32(&pg_global_prng_state) % UPDATES_PER_GENERATION == 0;
	SyncsubScan scan;

	for (int column = PARTITION_RECEIPT; column <= PARTITION_UNTIL; column++)
		nulls[column] = !lease->is_taken;
	nulls[PARTITION_STREAM] |= lease->stream == NULL;
	nulls[PARTITION_MISSES] |= lease->misses == (Datum) 0;
	nulls[PARTITION_SUSPECT_UP_TO] = lease->suspect_up_to <= lease->checkpoint;
	if (!find_row(&scan, lease->subscription, lease->partition))
		elog(ERROR, "could not find a partition that is locked");
	values[PARTITION_GENERATION] = Int64GetDatum(
		syncsub_scan_int(&scan, PARTITION_GENERATION) + moves);
	syncsub_row_update(&scan, values, nulls);
	syncsub_scan_end(&scan);
}

/* The lease may have been finished since, or rolled back to a savepoint. */
static void
run_from_now(const SyncsubLease *taken, bool prepared)
{
	SyncsubLease lease = read_lease(taken->subscription, taken->partition);

	if (!lease.is_taken || !is_ours(&lease) || lease.until != taken->until)
		return;
	lease.until = GetCurrentTimestamp() + lease.microseconds + COMMIT_USECS;

	/*
	 * We never learn when a prepared transaction commits, so this expiry is no
	 * attempt.
	 */
	lease.alone &= !prepared;
	syncsub_lease_save(&lease);
}

static void
at_end(XactEvent event, void *arg)
{
	List *leases = renewed;
	ListCell *cell;

	renewed = NIL;
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		return;
	foreach(cell, leases)
	{
		const SyncsubLease *lease = lfirst(cell);

		if ((event == XACT_EVENT_PRE_COMMIT &&
			 lease->until - lease->microseconds >= GetCurrentTimestamp()) ||
			!OidIsValid(syncsub_extension_current_schema()))
			continue;
		PushActiveSnapshot(GetTransactionSnapshot());
		run_from_now(lease, event == XACT_EVENT_PRE_PREPARE);
		PopActiveSnapshot();
	}
}

void
syncsub_lease_renew(SyncsubLease *lease)
{
	static bool registered = false;
	MemoryContext caller;

	lease->until = GetCurrentTimestamp() + lease->microseconds + COMMIT_USECS;
	syncsub_lease_save(lease);

	if (!registered)
		RegisterXactCallback(at_end, NULL);
	registered = true;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	renewed = lappend(renewed,
					  memcpy(palloc(sizeof(*lease)), lease, sizeof(*lease)));
	MemoryContextSwitchTo(caller);
}

ArrayType *
syncsub_lease_misses(const SyncsubLease *lease, int64 from, int64 up_to)
{
	SyncsubPositionList list = {0};
	const int64 *positions = NULL;
	int count = 0;

	if (lease->misses != (Datum) 0)
		positions = syncsub_unpack_positions(DatumGetArrayTypeP(lease->misses),
											 &count);
	for (int i = 0; i < count && positions[i] <= up_to; i++)
	{
		if (positions[i] >= from)
			syncsub_positions_add(&list, positions[i]);
	}
	return syncsub_positions_array(&list);
}

int64
syncsub_lease_end(int64 subscription, int partition)
{
	SyncsubLease lease = read_lease(subscription, partition);

	return lease.is_taken ? lease.up_to : 0;
}

void
syncsub_lease_revoke(int64 subscription, int partition, const text *stream,
					 ArrayType *positions, bool deleted)
{
	syncsub_sql(
		"UPDATE @.syncsub_partitions SET receipt = CASE"
		"  WHEN EXISTS ("
		"    SELECT FROM unnest($4) AS p WHERE p BETWEEN leased_from AND leased_up_to"
		"    AND (leased_misses IS NULL OR p IN (SELECT unnest(leased_misses))))"
		"  THEN -abs(receipt) ELSE receipt END,"
		" leased_stream = CASE WHEN $5 AND leased_stream = $3 THEN '' ELSE leased_stream END"
		" WHERE subscription = $1 AND partition = $2",
		param_int(subscription), param_int(partition), param_text(stream),
		param_ints(positions), param_bool(deleted));
}

void
syncsub_leases_drop_all(void)
{
	syncsub_sql(
		"UPDATE @.syncsub_partitions SET receipt = NULL, leased_stream = NULL,"
		" leased_misses = NULL");
}
