/*-------------------------------------------------------------------------
 *
 * uri.h
 *	  Telling URIs from other strings, and making one of any string.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_EVENT_URI_H
#define SYNCSUB_EVENT_URI_H

/* Tells whether a string is a URI with a scheme, by RFC 3986. */
extern bool syncsub_is_absolute_uri(const char *string);

/* Returns a URI reference as it is, and any other string percent-encoded. */
extern const char *syncsub_to_uri_reference(const char *string);

#endif /* SYNCSUB_EVENT_URI_H */
