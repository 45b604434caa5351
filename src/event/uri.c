/*-------------------------------------------------------------------------
 *
 * uri.c
 *	  Telling URIs from other strings, and making one of any string.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "event/uri.h"
#include "pg/datum.h"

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

#define RESERVED ":/?#@!$&'()*+,;="

bool
syncsub_is_absolute_uri(const char *string)
{
	return syncsub_matches(string, "^(?:" URI ")$");
}

static bool
is_uri_reference(const char *string)
{
	return syncsub_matches(string, "^(?:" URI_REFERENCE ")$");
}

static bool
is_unreserved(char c)
{
	return !IS_HIGHBIT_SET(c) &&
		   (isalnum((unsigned char) c) || strchr("-._~", c));
}

static void
append_byte(StringInfo uri, char c, bool as_it_is)
{
	if (as_it_is)
		appendStringInfoChar(uri, c);
	else
		appendStringInfo(uri, "%%%02X", (unsigned char) c);
}

/* This is how RFC 3987 maps an IRI to the URI that means the same. */
static char *
encode_non_ascii(const char *utf8)
{
	StringInfoData uri;

	initStringInfo(&uri);
	for (; *utf8; utf8++)
		append_byte(&uri, *utf8, !IS_HIGHBIT_SET(*utf8));
	return uri.data;
}

/*
 * "a b" must not come out as "a%20b", which is another source.  So the last
 * unreserved character is encoded too, which no producer of URIs does.
 */
static char *
encode_all_but(const char *utf8, const char *kept)
{
	const char *last_unreserved = NULL;
	StringInfoData uri;

	for (const char *c = utf8; *c; c++)
	{
		if (is_unreserved(*c))
			last_unreserved = c;
	}
	initStringInfo(&uri);
	for (const char *c = utf8; *c; c++)
		append_byte(&uri, *c,
					c != last_unreserved &&
						(is_unreserved(*c) || strchr(kept, *c)));
	return uri.data;
}

const char *
syncsub_to_uri_reference(const char *string)
{
	const char *utf8;
	char *uri;

	if (is_uri_reference(string))
		return string;
	utf8 = syncsub_to_utf8(string, (int) strlen(string));
	uri = encode_non_ascii(utf8);
	if (!is_uri_reference(uri))
		uri = encode_all_but(utf8, RESERVED);
	return is_uri_reference(uri) ? uri : encode_all_but(utf8, "/");
}
