/*-------------------------------------------------------------------------
 *
 * options.c
 *	  A subscription's options, as syncsub_configure() sets them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/datum.h"
#include "subscription/options.h"

static void
refuse_value(const char *key, const char *wanted)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("option \"%s\" must be %s", key, wanted));
}

/*
 * Returns a string or a number as text, and anything else as an empty string.
 */
static char *
scalar_text(const JsonbValue *value)
{
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value->type == jbvNumeric)
		return DatumGetCString(DirectFunctionCall1(
			numeric_out, NumericGetDatum(value->val.numeric)));
	return "";
}

static int
parse_count(const char *key, const char *value, int highest)
{
	int64 count = syncsub_matches(value, "^[0-9]{1,10}([.]0+)?$") ?
					  strtoi64(value, NULL, 10) :
					  0;

	if (count < 1 || count > highest)
		refuse_value(key, psprintf("a whole number from 1 to %d", highest));
	return (int) count;
}

static Datum
parse_interval(const char *value)
{
	MemoryContext context = CurrentMemoryContext;
	volatile Datum interval = 0;

	PG_TRY();
	{
		interval = DirectFunctionCall3(interval_in, CStringGetDatum(value),
									   ObjectIdGetDatum(InvalidOid),
									   Int32GetDatum(-1));
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		FlushErrorState();
		refuse_value("timeout", "an interval, such as \"5s\"");
	}
	PG_END_TRY();
	return interval;
}

static int
parse_timeout(const char *value)
{
	double milliseconds = 1000 *
						  DatumGetFloat8(DirectFunctionCall2(
							  interval_part, CStringGetTextDatum("epoch"),
							  parse_interval(value)));

	/*
	 * An interval would take a bare number for seconds, and a setting for
	 * milliseconds.
	 */
	if (milliseconds != 0 && !syncsub_matches(value, "[[:alpha:]:]"))
		refuse_value("timeout", "given with a unit, such as \"5s\"");
	if (milliseconds != 0 && !(milliseconds >= 1 && milliseconds <= INT_MAX))
		refuse_value("timeout", "from 1 ms to 24 days, or 0 for no limit");
	return (int) milliseconds;
}

static void
parse_option(SyncsubOptions *options, const char *key, const JsonbValue *value)
{
	bool is_set = value->type != jbvNull;

	if (strcmp(key, "partitions") == 0)
		options->partitions = is_set ? parse_count(key, scalar_text(value),
												   SYNCSUB_MAX_PARTITIONS) :
									   0;
	else if (strcmp(key, "max_attempts") == 0)
		options->max_attempts =
			is_set ? parse_count(key, scalar_text(value), INT_MAX) : 0;
	else if (strcmp(key, "timeout") == 0)
		options->timeout_ms = is_set ? parse_timeout(scalar_text(value)) :
									   SYNCSUB_DEFAULT_TIMEOUT;
	else if (strcmp(key, "reset") == 0)
	{
		if (is_set && (value->type != jbvString || value->val.string.len == 0))
			refuse_value(key, "the name of a function");
		options->reset = is_set ? scalar_text(value) : NULL;
	}
	else
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown option \"%s\"", key),
			errhint(
				"The options are \"partitions\", \"max_attempts\", \"timeout\" and \"reset\"."));
}

SyncsubOptions
syncsub_options_parse(Jsonb *object)
{
	SyncsubOptions options = {.timeout_ms = SYNCSUB_DEFAULT_TIMEOUT};
	JsonbIterator *iterator;
	JsonbValue key;
	JsonbValue value;

	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options must be a JSON object"));
	iterator = JsonbIteratorInit(&object->root);
	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		(void) JsonbIteratorNext(&iterator, &value, true);
		parse_option(&options, scalar_text(&key), &value);
	}
	return options;
}
