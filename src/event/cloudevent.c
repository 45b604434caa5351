/*-------------------------------------------------------------------------
 *
 * cloudevent.c
 *	  The attributes of CloudEvents 1.0, in their JSON format.
 *
 * One rule says which attributes are legal.  On the way in others are refused,
 * and on the way out they are left behind.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "event/cloudevent.h"

/* The grammar of RFC 3986. */
#define URI_CHAR(more) "(?:[A-Za-z0-9._~!$&'()*+,;=" more "-]|%[0-9A-Fa-f]{2})"
#define SEGMENTS "(?:/" URI_CHAR(":@") "*)*"
#define H16 "[0-9A-Fa-f]{1,4}"
#define OCTET "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
#define LS32 "(?:" H16 ":" H16 "|(?:" OCTET "\\.){3}" OCTET ")"
#define GROUPS(n) "(?:" H16 ":){" #n "}"
#define GAP_AFTER(n) "|(?:(?:" H16 ":){0," #n "}" H16 ")?::"
#define IPV6                                                                   \
	GROUPS(6)                                                                  \
	LS32 "|::" GROUPS(5) LS32 GAP_AFTER(0) GROUPS(4) LS32 GAP_AFTER(1)         \
		GROUPS(3) LS32 GAP_AFTER(2) GROUPS(2) LS32 GAP_AFTER(3) GROUPS(1)      \
			LS32 GAP_AFTER(4) LS32 GAP_AFTER(5) H16 GAP_AFTER(6)
#define AUTHORITY                                                              \
	"(?:" URI_CHAR(":") "*@)?(?:\\[(?:" IPV6                                   \
						")\\]|" URI_CHAR("") "*)(?::[0-9]*)?"
#define ROOTED "//" AUTHORITY SEGMENTS "|/(?:" URI_CHAR(":@") "+" SEGMENTS ")?"
#define QUERY_AND_FRAGMENT                                                     \
	"(?:\\?" URI_CHAR(":@/?") "*)?(?:#" URI_CHAR(":@/?") "*)?"
#define URI                                                                    \
	"[A-Za-z][A-Za-z0-9+.-]*:(?:" ROOTED                                       \
	"|" URI_CHAR(":@") "+" SEGMENTS ")" QUERY_AND_FRAGMENT
#define URI_REFERENCE                                                          \
	URI "|(?:" ROOTED "|" URI_CHAR("@") "+" SEGMENTS ")?" QUERY_AND_FRAGMENT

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
json_string(const char *chars, Size length)
{
	return (JsonbValue){
		.type = jbvString,
		.val.string = {.len = (int) length, .val = unconstify(char *, chars)}};
}

static JsonbValue
json_text(Datum value)
{
	text *string = DatumGetTextPP(value);

	return json_string(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static bool
matches(const JsonbValue *value, const char *pattern)
{
	return value->type == jbvString &&
		   DatumGetBool(DirectFunctionCall2Coll(
			   textregexeq, C_COLLATION_OID,
			   PointerGetDatum(cstring_to_text_with_len(value->val.string.val,
														value->val.string.len)),
			   CStringGetTextDatum(pattern)));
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

/*
 * Returns NULL for a legal attribute, and otherwise what it would have to be.
 */
static const char *
find_fault(const JsonbValue *name, const JsonbValue *value)
{
	if (syncsub_json_equals(name, "data_base64"))
		return matches(value, WHOLE("[A-Za-z0-9+/]*={0,2}")) &&
					   value->val.string.len % 4 == 0 ?
				   NULL :
				   "a Base64 string";
	if (syncsub_json_equals(name, "dataschema"))
		return matches(value, WHOLE(URI)) ? NULL : "an absolute URI";
	if (syncsub_json_equals(name, "datacontenttype"))
		return matches(value, WHOLE("[^[:cntrl:]/]+/[^[:cntrl:]]+")) ?
				   NULL :
				   "a media type";
	if (!matches(name, WHOLE("[a-z0-9]+")))
		return "named with lower-case letters and digits only";
	if (value->type == jbvBool || is_integer(value) ||
		matches(value, WHOLE("[^[:cntrl:]]*")))
		return NULL;
	return "a boolean, a 32-bit integer or a string without control characters";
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
	const char *fault;

	CHECK_FOR_INTERRUPTS();
	if (value->type == jbvNull)
		return;
	fault = find_fault(name, value);
	if (fault)
	{
		place.key = syncsub_clip(name);
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("CloudEvents attribute %s must be %s",
					   syncsub_describe_place(&place), fault));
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
	add_pair(object, json_string(name, strlen(name)), value);
}

static void
add_string(JsonbParseState **object, const char *name, const char *value)
{
	add_member(object, name, json_string(value, strlen(value)));
}

static JsonbValue
as_uri_reference(Datum source)
{
	JsonbValue given = json_text(source);
	const char *chars = TextDatumGetCString(source);
	StringInfoData encoded;

	if (matches(&given, WHOLE(URI_REFERENCE)))
		return given;
	chars = syncsub_to_utf8(chars, given.val.string.len);

	initStringInfo(&encoded);
	for (; *chars; chars++)
	{
		if (!IS_HIGHBIT_SET(*chars) &&
			(isalnum((unsigned char) *chars) || strchr("-._~/", *chars)))
			appendStringInfoChar(&encoded, *chars);
		else
			appendStringInfo(&encoded, "%%%02X", (unsigned char) *chars);
	}
	return json_string(encoded.data, encoded.len);
}

/* RFC 3339 has only the years of four digits. */
static void
add_time(JsonbParseState **object, Datum time)
{
	const int utc = 0;
	char *string = JsonEncodeDateTime(NULL, time, TIMESTAMPTZOID, &utc);
	JsonbValue value = json_string(string, strlen(string));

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
		if (wanted && find_fault(&name, &value) == NULL)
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
	add_member(&object, "source", as_uri_reference(event.values[EVENT_SOURCE]));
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
