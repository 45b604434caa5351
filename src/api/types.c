/*-------------------------------------------------------------------------
 *
 * types.c
 *	  The SQL function that defines event types.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "api/arguments.h"
#include "store/types.h"

PG_FUNCTION_INFO_V1(syncsub_define);
Datum
syncsub_define(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("syncsub_define()");
	syncsub_types_define(
		syncsub_arg_name(fcinfo, 0, "type"),
		PG_ARGISNULL(1) ? NULL : PG_GETARG_JSONPATH_P(1),
		PG_ARGISNULL(2) ?
			InvalidOid :
			syncsub_find_function(PG_GETARG_OID(2), "upcast")->oid);
	PG_RETURN_VOID();
}
