/*-------------------------------------------------------------------------
 *
 * upcast.c
 *	  Checking events' data against their types' shapes, and bringing old data
 *	  to them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/role.h"
#include "store/dcb_lock.h"
#include "store/types.h"
#include "store/upcast.h"

static void
add_context(void *type)
{
	errcontext("testing the shape of type \"%s\"",
			   text_to_cstring(((SyncsubType *) type)->name));
}

/* A predicate that is unknown, as with a value of another type, is no fit. */
static bool
fits(SyncsubType *type, Datum data)
{
	static MemoryContext scratch = NULL;
	ErrorContextCallback context = {error_context_stack, add_context, type};
	LOCAL_FCINFO(fcinfo, 2);
	MemoryContext caller;
	bool result;

	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "syncsub shape test",
										ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	InitFunctionCallInfoData(*fcinfo, NULL, 2, InvalidOid, NULL, NULL);
	fcinfo->args[0] = (NullableDatum){.value = data};
	fcinfo->args[1] = (NullableDatum){.value = PointerGetDatum(type->shape)};
	error_context_stack = &context;
	result = DatumGetBool(jsonb_path_match_opr(fcinfo)) && !fcinfo->isnull;
	error_context_stack = context.previous;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
	return result;
}

/* The function may have been dropped, or made anew, since it was defined. */
static void
require_callable(SyncsubFunction *upcast)
{
	const char *problem = syncsub_function_problem(upcast, "upcast", JSONBOID);

	if (problem == NULL &&
		(get_func_rettype(upcast->oid) != JSONBOID ||
		 func_volatile(upcast->oid) != PROVOLATILE_IMMUTABLE))
		problem = psprintf(
			"upcast %s is no longer an IMMUTABLE function that returns jsonb",
			syncsub_function_name(upcast));
	if (problem)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg_internal("%s", problem),
			errhint(
				"Restore the function, or change the type's definition with syncsub_define()."));
	if (IsParallelWorker())
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
			errmsg("an upcast cannot run in a parallel worker"),
			errhint("Mark the functions that read events PARALLEL UNSAFE."));
}

/* Returns 0 for NULL. */
static Datum
call_upcast(SyncsubType *type, Datum data)
{
	SyncsubSavedRole caller = {0};
	bool isnull;

	Assert(!syncsub_dcb_holds_any_lock());
	require_callable(&type->upcast);
	SPI_connect();
	syncsub_role_switch(&caller, type->upcast.owner, type->upcast.search_path);
	if (type->plan == NULL)
		type->plan = syncsub_function_prepare(&type->upcast, "");
	if (SPI_execute_plan_with_paramlist(
			type->plan, syncsub_function_argument(JSONBOID, data), true, 0) !=
			SPI_OK_SELECT ||
		SPI_processed != 1 ||
		SPI_gettypeid(SPI_tuptable->tupdesc, 1) != JSONBOID)
		elog(ERROR, "upcast \"%s\" has been changed during its call",
			 type->upcast.name);
	syncsub_role_restore(&caller);
	data = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1,
						 &isnull);
	data = isnull ? 0 :
					SPI_datumTransfer(JsonbPGetDatum(DatumGetJsonbP(data)),
									  false, -1);
	SPI_finish();
	return data;
}

/*
 * Names a new event by its place in the batch, and without a batch a stored
 * one.
 */
static char *
describe(const SyncsubEvent *event, const SyncsubBatch *batch)
{
	if (batch == NULL)
		return syncsub_describe_event(event);
	return psprintf("event %d of %d (type \"%s\")",
					(int) (event - batch->events) + 1, batch->count,
					TextDatumGetCString(event->values[EVENT_TYPE]));
}

/* Replaces the data if the upcast makes it fit, and says whether it did. */
static bool
convert(SyncsubType *type, SyncsubEvent *event, const SyncsubBatch *batch)
{
	MemoryContext context = CurrentMemoryContext;
	volatile Datum data = 0;

	syncsub_types_pin();
	PG_TRY();
	{
		data = call_upcast(type, event->values[EVENT_DATA]);
	}
	PG_CATCH();
	{
		ErrorData *error;

		syncsub_types_unpin();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		error->message = psprintf("could not upcast %s: %s",
								  describe(event, batch), error->message);
		ReThrowError(error);
	}
	PG_END_TRY();
	syncsub_types_unpin();

	if (data && fits(type, data))
	{
		event->values[EVENT_DATA] = data;
		return true;
	}
	if (data)
		pfree(DatumGetPointer(data));
	return false;
}

/* Returns the event's type if its upcast is to be called. */
static SyncsubType *
type_to_upcast(const SyncsubEvent *event)
{
	SyncsubType *type;

	if (!syncsub_types_have_upcasts() || event->nulls[EVENT_DATA])
		return NULL;
	type = syncsub_types_find(event->values[EVENT_TYPE]);
	return type && type->upcast.name && !fits(type, event->values[EVENT_DATA]) ?
			   type :
			   NULL;
}

bool
syncsub_needs_upcast(const SyncsubEvent *event)
{
	return type_to_upcast(event) != NULL;
}

bool
syncsub_upcast(SyncsubEvent *event)
{
	SyncsubType *type = type_to_upcast(event);

	return type && convert(type, event, NULL);
}

static void
refuse_misfit(const SyncsubType *type, const SyncsubEvent *event,
			  const SyncsubBatch *batch)
{
	bool absent = event->nulls[EVENT_DATA];

	ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
			errmsg("%s does not fit the shape %s", describe(event, batch),
				   syncsub_shape_text(type->shape)),
			absent ? errdetail("It has no data.") : 0,
			!absent && type->upcast.name ?
				errdetail("Upcast %s did not make it fit.",
						  syncsub_function_name(&type->upcast)) :
				0);
}

void
syncsub_require_fit(SyncsubBatch *batch)
{
	for (int i = 0; i < batch->count && syncsub_types_exist(); i++)
	{
		SyncsubEvent *event = &batch->events[i];
		SyncsubType *type = syncsub_types_find(event->values[EVENT_TYPE]);

		CHECK_FOR_INTERRUPTS();
		if (type == NULL)
			continue;
		if (event->nulls[EVENT_DATA] ||
			!(fits(type, event->values[EVENT_DATA]) ||
			  (type->upcast.name && convert(type, event, batch))))
			refuse_misfit(type, event, batch);
	}
}
