/*-------------------------------------------------------------------------
 *
 * read.c
 *	  The functions that read events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "argument.h"
#include "stream.h"

static void
require_reader(void)
{
	if (!syncsub_may_read(GetUserId()))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, "syncsub_events");
}

PG_FUNCTION_INFO_V1(syncsub_read);
Datum
syncsub_read(PG_FUNCTION_ARGS)
{
	text *stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");
	int64 after_version = syncsub_arg_count(fcinfo, 1, "after_version", 0);
	int64 wanted = syncsub_arg_count(fcinfo, 2, "max_count", PG_INT64_MAX);
	SyncsubScan scan;

	require_reader();
	InitMaterializedSRF(fcinfo, 0);
	syncsub_stream_scan(&scan, stream_id, after_version, AccessShareLock,
						GetActiveSnapshot());
	for (; wanted > 0 && syncsub_scan_next(&scan, ForwardScanDirection);
		 wanted--)
		tuplestore_puttupleslot(
			((ReturnSetInfo *) fcinfo->resultinfo)->setResult, scan.slot);
	syncsub_scan_end(&scan);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(syncsub_stream_version);
Datum
syncsub_stream_version(PG_FUNCTION_ARGS)
{
	text *stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");

	require_reader();
	PG_RETURN_INT64(syncsub_stream_version_in(stream_id, GetActiveSnapshot()));
}
