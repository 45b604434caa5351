/*-------------------------------------------------------------------------
 *
 * receipt.c
 *	  The text by which a consumer names its lease.
 *
 * It has the subscription's number, the partition, and a random number that
 * only this lease has.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pull/receipt.h"
#include "utils/builtins.h"

#include "pg/contract.h"
#include "subscription/cache.h"
#include "subscription/options.h"

static char *
format_receipt(long long subscription, long long partition, long long number)
{
	return psprintf("%lld-%lld-%lld", subscription, partition, number);
}

text *
syncsub_receipt_make(const SyncsubLease *lease)
{
	return cstring_to_text(
		format_receipt(lease->subscription, lease->partition, lease->receipt));
}

SyncsubLease
syncsub_receipt_lock(const char *receipt)
{
	char *next = unconstify(char *, receipt);
	int64 parts[3];
	SyncsubLease lease;

	for (int i = 0; i < lengthof(parts); i++)
		parts[i] = strtoi64(next + (i > 0 && *next != '\0'), &next, 10);
	if (parts[1] < 0 || parts[1] >= SYNCSUB_MAX_PARTITIONS || parts[2] <= 0 ||
		strcmp(receipt, format_receipt(parts[0], parts[1], parts[2])) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a receipt", receipt),
				errhint("Pass the column \"receipt\" of syncsub_receive()."));
	if (!syncsub_lease_lock(&lease, parts[0], (int) parts[1], parts[2]) ||
		syncsub_cache_find(parts[0]) == NULL)
		ereport(
			ERROR, errcode(ERRCODE_SYNCSUB_RECEIPT_SPENT),
			errmsg("receipt \"%s\" is not valid", receipt),
			errdetail(
				"It has been spent, or its events have gone to another consumer, or one of them has been erased."),
			errhint("Roll back, and receive again."));
	return lease;
}
