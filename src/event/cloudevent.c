/*-------------------------------------------------------------------------
 *
 * cloudevent.c
 *	  The attributes of CloudEvents 1.0, in their JSON format.
 *
 * A receiver cannot change its senders, and large ones emit attributes that the
 * specification forbids.  So all attributes are stored, and only the legal ones
 * are exported.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "event/cloudevent.h"
#include "event/uri.h"

#define WHOLE(pattern) "^(?:" pattern ")$"

/*
 * Names that an export takes from columns, and two that only version 0.3 had.
 */
static const char *const reserved[] = {
	"specversion",	 "id",		 "source",	  "type",
	"subject",		 "time",	 "data",	  "streamid",
	"streamversion", "position", "schemaurl", "datacontentencoding",
};

static JsonbValue
json_text(Datum value)
{
	text *string = DatumGetTextPP(value);

	return syncsub_json_string(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static char *
to_cstring(const JsonbValue *string)
{
	return pnstrdup(string->val.string.val, string->val.string.len);
}

static bool
matches(const JsonbValue *value, const char *pattern)
{
	return value->type == jbvString &&
		   syncsub_matches(to_cstring(value), pattern);
}

/*
 * A String has no control characters and no noncharacters, as Unicode defines
 * them.
 */
static bool
is_string(const JsonbValue *value)
{
	const unsigned char *c;

	if (value->type != jbvString)
		return false;
	c = (const unsigned char *) syncsub_to_utf8(to_cstring(value),
												value->val.string.len);
	while (*c)
	{
		int length = pg_utf_mblen(c);
		pg_wchar code;

		/*
		 * SQL_ASCII can hold bytes that are not UTF-8, and whose meaning is
		 * unknown.
		 */
		if (strnlen((const char *) c, length) < length ||
			!pg_utf8_islegal(c, length))
		{
			c++;
			continue;
		}
		code = utf8_to_unicode(c);
		if (code < 0x20 || (code >= 0x7F && code <= 0x9F) ||
			(code >= 0xFDD0 && code <= 0xFDEF) || (code & 0xFFFE) == 0xFFFE)
			return false;
		c += length;
	}
	return true;
}

static bool
is_integer(const JsonbValue *value)
{
	char *digits;
	char *end;
	long long number;

	if (value->type != jbvNumeric)
		return false;
	digits = DatumGetCString(
		DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
	number = strtoll(digits, &end, 10);
	return *end == '\0' && number >= PG_INT32_MIN && number <= PG_INT32_MAX;
}

static bool
is_legal(const JsonbValue *name, const JsonbValue *value)
{
	if (syncsub_json_equals(name, "data_base64"))
		return matches(value, WHOLE("[A-Za-z0-9+/]*={0,2}")) &&
			   value->val.string.len % 4 == 0;
	if (syncsub_json_equals(name, "dataschema"))
		return value->type == jbvString &&
			   syncsub_is_absolute_uri(to_cstring(value));
	if (syncsub_json_equals(name, "datacontenttype"))
		return is_string(value) && matches(value, WHOLE("[^/]+/.+"));
	return matches(name, WHOLE("[a-z0-9]+")) &&
		   (value->type == jbvBool || is_integer(value) || is_string(value));
}

static void
add_pair(JsonbParseState **object, JsonbValue name, JsonbValue value)
{
	if (*object == NULL)
		pushJsonbValue(object, WJB_BEGIN_OBJECT, NULL);
	pushJsonbValue(object, WJB_KEY, &name);
	pushJsonbValue(object, WJB_VALUE, &value);
}

void
syncsub_cloudevent_keep(SyncsubPlace place, JsonbValue *name, JsonbValue *value,
						JsonbParseState **metadata)
{
	CHECK_FOR_INTERRUPTS();
	if (value->type == jbvNull)
		return;

	/* This one is the payload, which an export must not leave out. */
	if (syncsub_json_equals(name, "data_base64") && !is_legal(name, value))
	{
		place.key = "data_base64";
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("CloudEvents attribute %s must be a Base64 string",
					   syncsub_describe_place(&place)));
	}
	add_pair(metadata, *name, *value);
}

Datum
syncsub_cloudevent_binary_data(Datum metadata)
{
	Jsonb *object = DatumGetJsonbP(metadata);
	JsonbValue value;

	if (!JB_ROOT_IS_OBJECT(object) ||
		!getKeyJsonValueFromContainer(&object->root, "data_base64",
									  strlen("data_base64"), &value) ||
		value.type != jbvString)
		return 0;
	return PointerGetDatum(
		cstring_to_text_with_len(value.val.string.val, value.val.string.len));
}

static void
add_member(JsonbParseState **object, const char *name, JsonbValue value)
{
	add_pair(object, syncsub_json_string(name, strlen(name)), value);
}

static void
add_string(JsonbParseState **object, const char *name, const char *value)
{
	add_member(object, name, syncsub_json_string(value, strlen(value)));
}

/* RFC 3339 has only the years of four digits. */
static void
add_time(JsonbParseState **object, Datum time)
{
	const int utc = 0;
	char *string = JsonEncodeDateTime(NULL, time, TIMESTAMPTZOID, &utc);
	JsonbValue value = syncsub_json_string(string, strlen(string));

	if (matches(&value, WHOLE("[0-9]{4}-.*\\+00:00")))
		add_string(object, "time",
				   psprintf("%.*sZ", (int) (strlen(string) - strlen("+00:00")),
							string));
}

static void
add_metadata(JsonbParseState **object, Jsonb *metadata, bool has_data)
{
	JsonbValue root = syncsub_json_root(metadata);
	JsonbIterator *iterator = syncsub_input_object(
		&(SyncsubPlace){.noun = "metadata"}, &root);
	JsonbValue name;
	JsonbValue value;

	while (syncsub_input_next_pair(&iterator, &name, &value))
	{
		bool wanted = !(has_data && syncsub_json_equals(&name, "data_base64"));

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < lengthof(reserved); i++)
			wanted &= !syncsub_json_equals(&name, reserved[i]);
		if (wanted && is_legal(&name, &value))
			add_pair(object, name, value);
	}
}

/* CloudEvents has no 64-bit integers, so the number goes into a string. */
static void
add_number(JsonbParseState **object, const char *name,
		   const SyncsubEvent *event, SyncsubColumn column)
{
	if (!event->nulls[column])
		add_string(
			object, name,
			psprintf("%lld", (long long) DatumGetInt64(event->values[column])));
}

Jsonb *
syncsub_cloudevent_from_row(SyncsubRow row)
{
	JsonbParseState *object = NULL;
	SyncsubEvent event;

	syncsub_event_from_row(&event, row);
	if (event.nulls[EVENT_ID] || event.nulls[EVENT_SOURCE] ||
		event.nulls[EVENT_TYPE])
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("event must have an id, a source and a type"));

	add_string(&object, "specversion", "1.0");
	add_member(&object, "id", json_text(event.values[EVENT_ID]));
	add_string(&object, "source",
			   syncsub_to_uri_reference(
				   TextDatumGetCString(event.values[EVENT_SOURCE])));
	add_member(&object, "type", json_text(event.values[EVENT_TYPE]));
	if (!event.nulls[EVENT_SUBJECT])
		add_member(&object, "subject", json_text(event.values[EVENT_SUBJECT]));
	if (!event.nulls[EVENT_TIME])
		add_time(&object, event.values[EVENT_TIME]);
	if (!event.nulls[EVENT_DATA])
		add_member(&object, "data",
				   syncsub_json_root(DatumGetJsonbP(event.values[EVENT_DATA])));
	if (!event.nulls[EVENT_METADATA])
		add_metadata(&object, DatumGetJsonbP(event.values[EVENT_METADATA]),
					 !event.nulls[EVENT_DATA]);
	if (!event.nulls[EVENT_STREAM])
		add_member(&object, "streamid", json_text(event.values[EVENT_STREAM]));
	add_number(&object, "streamversion", &event, EVENT_VERSION);
	add_number(&object, "position", &event, EVENT_POSITION);
	return JsonbValueToJsonb(pushJsonbValue(&object, WJB_END_OBJECT, NULL));
}
