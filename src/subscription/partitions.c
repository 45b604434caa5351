/*-------------------------------------------------------------------------
 *
 * partitions.c
 *	  The partitions of a subscription, and their checkpoints.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_crc32c.h"

#include "pg/compat.h"
#include "pg/datum.h"
#include "pg/spi.h"
#include "store/table_scan.h"
#include "subscription/partitions.h"

/*
 * What was last found for one subscription.  A row that is still in its place
 * needs no index scan, and for any other the scan is spared the entries of old
 * generations.  An updated row is left to the index scan, which also prunes its
 * page.
 */
static struct
{
	int64 subscription;
	int count;
	int64 generations[SYNCSUB_MAX_PARTITIONS];
	int64 places[SYNCSUB_MAX_PARTITIONS]; /* 0 if unknown */
} hints;

/*
 * Checkpoints mean nothing under another function, so this is stored format:
 * the CRC-32C of the name in UTF-8, mixed by the last step of MurmurHash3.
 * Without that, names that differ in a few digits can crowd into a few
 * partitions.
 */
int
syncsub_partition_of(const text *stream, int count)
{
	const char *name = VARDATA_ANY(stream);
	int length = (int) VARSIZE_ANY_EXHDR(stream);
	const char *utf8;
	pg_crc32c crc;

	if (count <= 1)
		return 0;
	utf8 = syncsub_to_utf8(name, length);
	INIT_CRC32C(crc);
	COMP_CRC32C(crc, utf8, utf8 == name ? (size_t) length : strlen(utf8));
	if (utf8 != name)
		pfree(unconstify(char *, utf8));
	FIN_CRC32C(crc);
	return (int) (murmurhash32(crc) % (uint32) count);
}

/*
 * Going backwards, an index scan comes to a partition's latest generation
 * first.
 */
static bool
find_last(SyncsubScan *scan, int64 subscription, StrategyNumber strategy,
		  int64 partition, int64 least_generation)
{
	ScanKeyData keys[] = {
		syncsub_key_int(1, BTEqualStrategyNumber, subscription),
		syncsub_key_int(2, strategy, partition),
		syncsub_key_int(3, BTGreaterEqualStrategyNumber, least_generation)};

	syncsub_scan_seek(scan, keys, lengthof(keys));
	return syncsub_scan_next(scan, BackwardScanDirection);
}

static void
use_hints_for(int64 subscription)
{
	if (hints.subscription != subscription)
		memset(&hints, 0, sizeof(hints));
	hints.subscription = subscription;
}

static bool
find_in_place(SyncsubScan *scan, int64 subscription, int partition)
{
	return hints.places[partition] != 0 &&
		   syncsub_scan_go_to(scan, hints.places[partition]) &&
		   syncsub_scan_int(scan, PARTITION_NUMBER) == partition &&
		   syncsub_scan_int(scan, PARTITION_SUBSCRIPTION) == subscription;
}

bool
syncsub_partition_find(SyncsubScan *scan, int64 subscription, int partition)
{
	use_hints_for(subscription);
	if (find_in_place(scan, subscription, partition))
		return true;
	if (!find_last(scan, subscription, BTEqualStrategyNumber, partition,
				   hints.generations[partition]) &&
		!find_last(scan, subscription, BTEqualStrategyNumber, partition,
				   PG_INT64_MIN))
		return false;
	hints.generations[partition] = syncsub_scan_int(scan, PARTITION_GENERATION);
	hints.places[partition] = syncsub_scan_place(scan);
	return true;
}

/* Begins a scan, and leaves it on the last partition. */
static int
count_partitions(SyncsubScan *scan, int64 subscription)
{
	int64 last = -1;

	syncsub_scan_begin(scan, SYNCSUB_PARTITIONS_BY_NUMBER, AccessShareLock,
					   SYNCSUB_CHECKPOINT_SNAPSHOT);
	use_hints_for(subscription);
	if (hints.count > 0 &&
		!find_last(scan, subscription, BTGreaterEqualStrategyNumber,
				   hints.count, PG_INT64_MIN) &&
		syncsub_partition_find(scan, subscription, hints.count - 1))
		return hints.count;
	if (find_last(scan, subscription, BTLessStrategyNumber,
				  SYNCSUB_MAX_PARTITIONS, PG_INT64_MIN))
		last = Max(syncsub_scan_int(scan, PARTITION_NUMBER), -1);
	hints.count = (int) last + 1;
	return hints.count;
}

bool
syncsub_partitions_count_is(int64 subscription, int count)
{
	SyncsubScan scan;
	int found = count_partitions(&scan, subscription);

	syncsub_scan_end(&scan);
	return found == count;
}

void
syncsub_partitions_read(SyncsubPartitions *partitions, int64 subscription,
						int64 checkpoint)
{
	SyncsubScan scan;

	partitions->count = count_partitions(&scan, subscription);
	partitions->checkpoints[0] = checkpoint;
	for (int i = partitions->count - 1; i >= 0; i--)
	{
		if (i < partitions->count - 1 &&
			!syncsub_partition_find(&scan, subscription, i))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription number %lld lacks partition %d",
					   (long long) subscription, i),
				errdetail(
					"The extension's tables or sequences have been changed directly."),
				errhint("Cancel the subscription, and subscribe again."));
		partitions->checkpoints[i] = Max(
			checkpoint, syncsub_scan_int(&scan, PARTITION_CHECKPOINT));
	}
	syncsub_scan_end_and_unlock(&scan, AccessShareLock);
}

int64
syncsub_partitions_checkpoint(const SyncsubPartitions *partitions,
							  const text *stream)
{
	return partitions
		->checkpoints[syncsub_partition_of(stream, partitions->count)];
}

int64
syncsub_partitions_furthest(const SyncsubPartitions *partitions)
{
	int64 furthest = partitions->checkpoints[0];

	for (int i = 1; i < partitions->count; i++)
		furthest = Max(furthest, partitions->checkpoints[i]);
	return furthest;
}

bool
syncsub_partition_try_lock(int64 subscription, int partition)
{
	SyncsubResult locked = syncsub_sql(
		"SELECT FROM @.syncsub_partitions"
		" WHERE subscription = $1 AND partition = $2 FOR UPDATE SKIP LOCKED",
		param_int(subscription), param_int(partition));

	return locked.count > 0;
}

void
syncsub_partition_save(int64 subscription, int partition, int64 checkpoint)
{
	syncsub_sql(
		"UPDATE @.syncsub_partitions SET checkpoint = greatest(checkpoint, $3)"
		" WHERE subscription = $1 AND partition = $2",
		param_int(subscription), param_int(partition), param_int(checkpoint));
}

void
syncsub_partitions_lock(int64 subscription)
{
	syncsub_sql("SELECT FROM @.syncsub_partitions WHERE subscription = $1"
				" ORDER BY partition FOR UPDATE",
				param_int(subscription));
}

void
syncsub_partitions_lock_all(void)
{
	syncsub_sql("SELECT FROM @.syncsub_partitions WHERE " SYNCSUB_NOT_PULL
				" ORDER BY subscription, partition FOR UPDATE");
}

void
syncsub_partitions_replace(int64 subscription, int count)
{
	syncsub_sql("DELETE FROM @.syncsub_partitions WHERE subscription = $1",
				param_int(subscription));
	syncsub_sql("INSERT INTO @.syncsub_partitions"
				" SELECT $1, generate_series(0::bigint, $2 - 1), checkpoint, 0,"
				" NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL"
				" FROM @.syncsub_progress WHERE subscription = $1",
				param_int(subscription), param_int(count));
}

void
syncsub_partitions_delete_idle(ArrayType *subscriptions)
{
	syncsub_sql("DELETE FROM @.syncsub_partitions WHERE ctid = ANY (ARRAY("
				" SELECT ctid FROM @.syncsub_partitions"
				" WHERE subscription = ANY ($1) FOR UPDATE SKIP LOCKED))",
				param_ints(subscriptions));
}
