/*-------------------------------------------------------------------------
 *
 * cause.c
 *	  The metadata that an event inherits from the one that caused it.
 *
 * The keys are those of the CloudEvents extensions for correlation and for
 * distributed tracing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "event/cause.h"
#include "event/json_input.h"

static void
add_pair(JsonbParseState **object, const char *key, JsonbValue value)
{
	JsonbValue name = syncsub_json_string(key, strlen(key));

	pushJsonbValue(object, WJB_KEY, &name);
	pushJsonbValue(object, WJB_VALUE, &value);
}

/* Returns whether the key has a value. */
static bool
copy_pair(JsonbParseState **object, Jsonb *metadata, const char *key)
{
	JsonbValue value;

	if (!getKeyJsonValueFromContainer(&metadata->root, key, (int) strlen(key),
									  &value) ||
		value.type == jbvNull)
		return false;
	add_pair(object, key, value);
	return true;
}

Jsonb *
syncsub_cause_to_inherit(SyncsubRow cause)
{
	JsonbParseState *object = NULL;
	SyncsubEvent event;
	Jsonb *metadata;
	bool is_traced;
	text *id;

	syncsub_event_from_row(&event, cause);
	if (event.nulls[EVENT_METADATA])
		return NULL;
	metadata = DatumGetJsonbP(event.values[EVENT_METADATA]);
	if (!JB_ROOT_IS_OBJECT(metadata))
		return NULL;

	pushJsonbValue(&object, WJB_BEGIN_OBJECT, NULL);
	is_traced = copy_pair(&object, metadata, "correlationid");
	is_traced |= copy_pair(&object, metadata, "traceparent");
	if (!is_traced)
		return NULL;
	(void) copy_pair(&object, metadata, "tracestate");
	id = DatumGetTextPP(event.values[EVENT_ID]);
	add_pair(&object, "causationid",
			 syncsub_json_string(VARDATA_ANY(id), VARSIZE_ANY_EXHDR(id)));
	return JsonbValueToJsonb(pushJsonbValue(&object, WJB_END_OBJECT, NULL));
}

void
syncsub_cause_pass_on(Jsonb *inherited, SyncsubBatch *batch)
{
	for (int i = 0; inherited && i < batch->count; i++)
	{
		SyncsubEvent *event = &batch->events[i];

		CHECK_FOR_INTERRUPTS();
		syncsub_event_set(
			event, EVENT_METADATA,
			event->nulls[EVENT_METADATA] ?
				JsonbPGetDatum(inherited) :
				DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(inherited),
									event->values[EVENT_METADATA]));
	}
}
