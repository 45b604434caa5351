/*-------------------------------------------------------------------------
 *
 * replica.c
 *	  Telling whether this database is a replica of the store.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_subscription_rel.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "pg/extension.h"
#include "pg/watch.h"
#include "store/replica.h"

/* The answer is kept until a logical subscription changes. */
static const int watched_caches[] = {SUBSCRIPTIONOID, SUBSCRIPTIONRELMAP};
static SyncsubWatch watch = {.syscaches = watched_caches,
							 .nsyscaches = lengthof(watched_caches)};
static uint64 checked_at = 0;
static Oid checked_table = InvalidOid;
static bool subscribed = false;

/*
 * A copy from a template has the rows of pg_subscription_rel, but no
 * subscription.
 */
static bool
is_in_this_database(Oid subscription)
{
	HeapTuple tuple = SearchSysCacheCopy1(SUBSCRIPTIONOID,
										  ObjectIdGetDatum(subscription));

	return HeapTupleIsValid(tuple) &&
		   ((Form_pg_subscription) GETSTRUCT(tuple))->subdbid == MyDatabaseId;
}

/*
 * A subscription that is disabled counts too, as it may yet bring earlier
 * events.
 */
static bool
is_subscribed(Oid table)
{
	Relation catalog = table_open(SubscriptionRelRelationId, AccessShareLock);
	bool found = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_subscription_rel_srrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, SubscriptionRelSrrelidSrsubidIndexId,
							  true, NULL, 1, &key);
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
		found = is_in_this_database(
			((Form_pg_subscription_rel) GETSTRUCT(tuple))->srsubid);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

bool
syncsub_is_replica(void)
{
	Oid table = syncsub_extension()->rels[SYNCSUB_EVENTS];
	uint64 changes = syncsub_watch_changes(&watch);

	if (RecoveryInProgress())
		return true;
	if (checked_at != changes || checked_table != table)
	{
		subscribed = is_subscribed(table);
		checked_table = table;
		checked_at = changes;
	}
	return subscribed;
}

void
syncsub_refuse_on_replica(const char *what)
{
	if (syncsub_is_replica())
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			RecoveryInProgress() ?
				errmsg("%s is not possible on a standby", what) :
				errmsg(
					"%s is not possible while logical replication brings in the events",
					what),
			errdetail(
				"Only the server that events are written on knows which positions are in use."),
			RecoveryInProgress() ?
				0 :
				errhint(
					"To take over here, drop the logical subscription. Disabling it is not enough."));
}
