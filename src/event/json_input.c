/*-------------------------------------------------------------------------
 *
 * json_input.c
 *	  Reading users' JSON, with errors that say where the fault is.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "event/json_input.h"
#include "pg/compat.h"
#include "pg/contract.h"
#include "pg/datum.h"

/* How much of a user's string a message repeats. */
#define MAX_QUOTED_BYTES 64

/* How many edits a key may be away from the one that a hint suggests. */
#define MAX_HINT_DISTANCE 2

char *
syncsub_clip(const JsonbValue *string)
{
	int length = pg_mbcliplen(string->val.string.val, string->val.string.len,
							  MAX_QUOTED_BYTES);

	return psprintf("%.*s%s", length, string->val.string.val,
					length < string->val.string.len ? "..." : "");
}

JsonbValue
syncsub_json_root(Jsonb *document)
{
	JsonbValue value;

	if (!JsonbExtractScalar(&document->root, &value))
		JsonbToJsonbValue(document, &value);
	return value;
}

char *
syncsub_describe_place(const SyncsubPlace *place)
{
	char *object = place->index > 0 ? psprintf("%s %d of %d", place->noun,
											   place->index, place->count) :
									  pstrdup(place->noun);

	return place->key ? psprintf("\"%s\" in %s", place->key, object) : object;
}

static bool
looks_like_json(const JsonbValue *value)
{
	const char *start;

	if (value->type != jbvString)
		return false;
	start = syncsub_clip(value);
	start += strspn(start, " \t\r\n");
	return *start == '{' || *start == '[';
}

void
syncsub_refuse_value(const SyncsubPlace *place, JsonbValue *value,
					 const char *expected)
{
	if (looks_like_json(value))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be %s, not a string that holds JSON",
				   syncsub_describe_place(place), expected),
			errhint(
				"The JSON was encoded twice. Encode it once, or let the driver do it."));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be %s, not a JSON %s",
				   syncsub_describe_place(place), expected,
				   JsonbTypeName(value)));
}

void
syncsub_refuse_key(const SyncsubPlace *place, const JsonbValue *key,
				   const SyncsubAlias *aliases)
{
	char *written = syncsub_clip(key);
	char *folded = pstrdup(written);
	const char *nearest = NULL;
	int best = Min(MAX_HINT_DISTANCE, (int) strlen(folded) / 2) + 1;
	StringInfoData known;

	for (char *c = folded; *c; c++)
		*c = (char) pg_ascii_tolower(*c);

	initStringInfo(&known);
	for (const SyncsubAlias *alias = aliases; alias->written; alias++)
	{
		int distance = varstr_levenshtein(
			folded, (int) strlen(folded), alias->written,
			(int) strlen(alias->written), 1, 1, 1, true);

		if (distance < best)
		{
			best = distance;
			nearest = alias->meant;
		}
		if (alias->meant && strcmp(alias->written, alias->meant) == 0)
			appendStringInfo(&known, "%s\"%s\"", known.len > 0 ? ", " : "",
							 alias->meant);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown key \"%s\" in %s", written,
				   syncsub_describe_place(place)),
			nearest ? errhint("Perhaps you meant \"%s\".", nearest) :
					  errhint("The keys are %s.", known.data));
}

JsonbIterator *
syncsub_input_object(const SyncsubPlace *place, JsonbValue *value)
{
	JsonbIterator *iterator;
	JsonbValue start;

	if (!syncsub_json_is_object(value))
		syncsub_refuse_value(place, value, "an object");
	iterator = JsonbIteratorInit(value->val.binary.data);
	JsonbIteratorNext(&iterator, &start, true);
	return iterator;
}

bool
syncsub_input_next_pair(JsonbIterator **iterator, JsonbValue *key,
						JsonbValue *value)
{
	return JsonbIteratorNext(iterator, key, true) == WJB_KEY &&
		   JsonbIteratorNext(iterator, value, true) == WJB_VALUE;
}

static Datum
name_to_text(const SyncsubPlace *place, const JsonbValue *string,
			 const char *prefix)
{
	int bytes = string->val.string.len;

	/* Describing the place is too slow to do for every name. */
	if (unlikely(bytes == 0 || bytes > SYNCSUB_MAX_NAME_BYTES))
		syncsub_check_name(
			bytes, psprintf("%s%s", prefix, syncsub_describe_place(place)));
	return PointerGetDatum(
		cstring_to_text_with_len(string->val.string.val, bytes));
}

Datum
syncsub_input_name(const SyncsubPlace *place, JsonbValue *value)
{
	if (value->type != jbvString)
		syncsub_refuse_value(place, value, "a string");
	return name_to_text(place, value, "");
}

Datum
syncsub_input_text(const SyncsubPlace *place, JsonbValue *value)
{
	if (value->type != jbvString || value->val.string.len == 0)
		return syncsub_input_name(place, value); /* raises */
	return PointerGetDatum(
		cstring_to_text_with_len(value->val.string.val, value->val.string.len));
}

int
syncsub_input_names(const SyncsubPlace *place, JsonbValue *value, int limit,
					Datum **names)
{
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue element;
	int count;

	if (!syncsub_json_is_array(value))
		syncsub_refuse_value(place, value, "an array of strings");
	count = (int) JsonContainerSize(value->val.binary.data);
	if (count > limit)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("%s has too many elements", syncsub_describe_place(place)),
			errdetail("It has %d, and the limit is %d.", count, limit));

	*names = palloc(sizeof(Datum) * count);
	count = 0;
	iterator = JsonbIteratorInit(value->val.binary.data);
	while ((token = JsonbIteratorNext(&iterator, &element, true)) != WJB_DONE)
	{
		if (token != WJB_ELEM)
			continue;
		CHECK_FOR_INTERRUPTS();
		if (element.type != jbvString)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("an element of %s must be a string, not a JSON %s",
						   syncsub_describe_place(place),
						   JsonbTypeName(&element)));
		(*names)[count++] = name_to_text(place, &element, "an element of ");
	}
	return count;
}

/*
 * Moves past the first of the shapes that fits, and returns it; NULL if none
 * does.  In a shape, 9 is any digit, T may be a space and + may be a minus.
 */
static const char *
skip_shape(const char **string, const char *const *shapes)
{
	for (; *shapes; shapes++)
	{
		const char *s = *string;
		const char *shape = *shapes;

		while (*shape &&
			   (*shape == '9' ? *s >= '0' && *s <= '9' :
								(char) pg_ascii_toupper(*s) == *shape ||
									(*shape == 'T' && *s == ' ') ||
									(*shape == '+' && *s == '-')))
		{
			shape++;
			s++;
		}
		if (*shape == '\0')
		{
			*string = s;
			return *shapes;
		}
	}
	return NULL;
}

/*
 * PostgreSQL reads far more than ISO 8601, some of it by the session's settings
 * and some of it differently.  Returns where the offset begins if all before
 * it can mean only one thing, and otherwise NULL.
 */
static const char *
skip_date_and_time(const char *string)
{
	static const char *const to_seconds[] = {"9999-99-99T99:99:99",
											 "99999999T999999", NULL};
	static const char *const to_minutes[] = {"9999-99-99T99:99",
											 "99999999T9999", NULL};
	static const char *const fractions[] = {".9", ",9", NULL};

	if (!skip_shape(&string, to_seconds))
		return skip_shape(&string, to_minutes) ? string : NULL;
	if (skip_shape(&string, fractions))
		string += strspn(string, "0123456789");
	return string;
}

/* Returns the offset in digits, or NULL if the string is not just an offset. */
static const char *
numeric_offset(const char *string)
{
	static const char *const shapes[] = {"+99:99:99", "+99:99", "+9999", "+99",
										 NULL};
	const char *start = string + (*string == ' ');

	if (pg_strcasecmp(start, "Z") == 0 || pg_strcasecmp(start, "UTC") == 0)
		return "+00";
	string = start;
	return skip_shape(&string, shapes) && *string == '\0' ? start : NULL;
}

/*
 * Further digits are cut, because rounding could move a time into the next day
 * or year.
 */
static int
length_to_microseconds(const char *string, const char *end)
{
	return (int) Min(end - string, strcspn(string, ".,") + strlen(".123456"));
}

static bool
decode_time(const char *string, int length, const char *offset,
			TimestampTz *result)
{
	char plain[MAXDATELEN];
	char buffer[MAXDATELEN + MAXDATEFIELDS];
	char *field[MAXDATEFIELDS];
	int type[MAXDATEFIELDS];
	int count;
	int kind;
	int zone;
	struct pg_tm tm;
	fsec_t fraction;

	if (snprintf(plain, sizeof(plain), "%.*s %s", length, string, offset) >=
		sizeof(plain))
		return false;
	if (strchr(plain, ','))
		*strchr(plain, ',') = '.';
	return ParseDateTime(plain, buffer, sizeof(buffer), field, type,
						 MAXDATEFIELDS, &count) == 0 &&
		   syncsub_decode_datetime(field, type, count, &kind, &tm, &fraction,
								   &zone) == 0 &&
		   tm2timestamp(&tm, fraction, &zone, result) == 0;
}

Datum
syncsub_input_time(const SyncsubPlace *place, JsonbValue *value)
{
	char *string;
	const char *rest;
	const char *offset;
	TimestampTz result;
	struct pg_tm utc;
	fsec_t fraction;

	if (value->type != jbvString)
		syncsub_refuse_value(place, value, "an ISO 8601 string");
	string = pnstrdup(value->val.string.val, value->val.string.len);
	rest = skip_date_and_time(string);
	if (rest && *rest == '\0')
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s has no UTC offset: \"%s\"",
				   syncsub_describe_place(place), syncsub_clip(value)),
			errhint("End it with \"Z\" or with an offset such as \"+01:00\"."));

	offset = rest ? numeric_offset(rest) : NULL;
	if (offset == NULL ||
		!decode_time(string, length_to_microseconds(string, rest), offset,
					 &result))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is not an ISO 8601 time with an offset: \"%s\"",
					   syncsub_describe_place(place), syncsub_clip(value)),
				errhint("Write it as in \"2024-05-31T14:30:00Z\"."));
	/* A time in any other year could not be exported as ISO 8601. */
	if (timestamp2tm(result, NULL, &utc, &fraction, NULL, NULL) != 0 ||
		utc.tm_year < 1 || utc.tm_year > 9999)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is outside the years 1 to 9999 in UTC: \"%s\"",
					   syncsub_describe_place(place), syncsub_clip(value)));
	pfree(string);
	return TimestampTzGetDatum(result);
}
