/*-------------------------------------------------------------------------
 *
 * read.c
 *	  The functions that read events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"

#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "api/arguments.h"
#include "store/dcb.h"
#include "store/feed.h"
#include "event/name_set.h"
#include "pg/sleep.h"
#include "store/replica.h"
#include "store/position.h"
#include "store/stream.h"

typedef struct FeedRequest
{
	Tuplestorestate *result;
	SyncsubNames types; /* none means all */
	int64 position;
	int64 wanted;
	bool blocked;
} FeedRequest;

PG_FUNCTION_INFO_V1(syncsub_read);
Datum
syncsub_read(PG_FUNCTION_ARGS)
{
	text *stream_id = syncsub_arg_name(fcinfo, 0, "stream_id");
	int64 after_version = syncsub_arg_count(fcinfo, 1, "after_version", 0);
	int64 wanted = syncsub_arg_count(fcinfo, 2, "max_count", PG_INT64_MAX);
	SyncsubScan scan;

	syncsub_require_reader();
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

	syncsub_require_reader();
	PG_RETURN_INT64(syncsub_stream_version_in(stream_id, GetActiveSnapshot()));
}

static void
read_feed(FeedRequest *request, int64 head)
{
	SyncsubFeed feed;

	if (head <= request->position)
		return;
	syncsub_feed_begin(&feed, request->position, head);
	while (request->wanted > 0 && syncsub_feed_next(&feed))
	{
		if (request->types.count > 0 &&
			!syncsub_names_contain(&request->types,
								   syncsub_scan_value(&feed.scan, EVENT_TYPE)))
			continue;
		tuplestore_puttupleslot(request->result, feed.scan.slot);
		request->wanted--;
	}
	request->position = feed.position;
	request->blocked = feed.blocked;
	syncsub_feed_end(&feed);
}

PG_FUNCTION_INFO_V1(syncsub_read_all);
Datum
syncsub_read_all(PG_FUNCTION_ARGS)
{
	int64 after = syncsub_arg_count(fcinfo, 0, "after_position", 0);
	int64 max_count = syncsub_arg_count(fcinfo, 1, "max_count", PG_INT64_MAX);
	ArrayType *types = syncsub_arg_names(fcinfo, 2, "types");
	TimestampTz deadline = syncsub_arg_deadline(fcinfo, 3, "timeout");
	FeedRequest request = {.position = after, .wanted = max_count};

	syncsub_require_reader();
	syncsub_refuse_on_replica("reading the feed");
	if (after > syncsub_position_last())
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"after_position %lld is beyond the store's last position, %lld",
				(long long) after, (long long) syncsub_position_last()),
			errhint(
				"It may come from another store, or from before this one was restored."));
	if (types)
		request.types = syncsub_names_from_array(PointerGetDatum(types));
	InitMaterializedSRF(fcinfo, 0);
	request.result = ((ReturnSetInfo *) fcinfo->resultinfo)->setResult;

	/* A consumer that is far behind has no need of the very latest head. */
	read_feed(&request, syncsub_feed_known_head());
	while (request.wanted > 0 && !request.blocked)
	{
		read_feed(&request, syncsub_feed_head());
		if (request.wanted < max_count || request.blocked ||
			!syncsub_sleep_before(deadline))
			break;
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(syncsub_head);
Datum
syncsub_head(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(syncsub_feed_head());
}

PG_FUNCTION_INFO_V1(syncsub_dcb_read);
Datum
syncsub_dcb_read(PG_FUNCTION_ARGS)
{
	SyncsubQuery *query = syncsub_parse_query(
		DatumGetJsonbP(syncsub_arg(fcinfo, 0, "query")), "query");
	int64 after = syncsub_arg_count(fcinfo, 1, "after_position", 0);
	int64 max_count = syncsub_arg_count(fcinfo, 2, "max_count", PG_INT64_MAX);

	syncsub_require_reader();
	syncsub_refuse_on_replica("syncsub_dcb_read()");
	InitMaterializedSRF(fcinfo, 0);
	syncsub_dcb_read_matches(query, after, max_count, syncsub_return_event,
							 fcinfo);

	/* The client will rely on these positions, even after a crash. */
	(void) syncsub_position_last_durable();
	return (Datum) 0;
}
