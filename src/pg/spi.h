/*-------------------------------------------------------------------------
 *
 * spi.h
 *	  Running the extension's own SQL.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_SPI_H
#define SYNCSUB_PG_SPI_H

#define SYNCSUB_SQL_MAX_COLUMNS 8

/* The first row, in the caller's memory; all null if there was none. */
typedef struct SyncsubResult
{
	uint64 count; /* rows returned or changed */
	Datum values[SYNCSUB_SQL_MAX_COLUMNS];
	bool nulls[SYNCSUB_SQL_MAX_COLUMNS];
} SyncsubResult;

/*
 * Runs one statement as the owner of the tables.  The text must be a string
 * constant, in which "@." stands for the extension's schema.  The signature
 * has a letter for each parameter; a null pointer is a null value.
 *
 *	b bool			i int64			s const char *
 *	j Jsonb *		t text *
 *	T text[], I bigint[], both as ArrayType *
 */
extern SyncsubResult syncsub_sql(const char *sql, const char *signature, ...);

#endif /* SYNCSUB_PG_SPI_H */
