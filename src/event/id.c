/*-------------------------------------------------------------------------
 *
 * id.c
 *	  Generated event ids, which need no index.
 *
 * From the most significant bit: 48 of Unix time in milliseconds, 4 of
 * version, 12 of position, 2 of variant, 28 more of position, and 34 random
 * ones that keep the ids of different stores apart.  An index predicate
 * depends on this layout, so it is part of the storage format.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "fmgr.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "event/id.h"
#include "pg/compat.h"
#include "pg/datum.h"

#define ID_LENGTH 36
#define RANDOM_BITS 34
#define LOW_POSITION_BITS 28

#define IS_HYPHEN_AT(i) ((i) == 8 || (i) == 13 || (i) == 18 || (i) == 23)

typedef struct IdBits
{
	uint64 high;
	uint64 low;
} IdBits;

/* Everything but the random bits. */
static IdBits
fixed_bits(int64 position, TimestampTz recorded_at)
{
	uint64 ms = (uint64) (recorded_at / 1000) +
				(uint64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) *
					SECS_PER_DAY * 1000;
	uint64 low_position = (uint64) position & ((1 << LOW_POSITION_BITS) - 1);

	return (IdBits){.high = ms << 16 | 0x7000 |
							((uint64) position >> LOW_POSITION_BITS & 0xFFF),
					.low = UINT64CONST(2) << 62 | low_position << RANDOM_BITS};
}

/* Reads an id only if it is spelled exactly as generated ones are. */
static bool
read_bits(const text *id, IdBits *bits)
{
	const char *chars = VARDATA_ANY(id);

	if (VARSIZE_ANY_EXHDR(id) != ID_LENGTH)
		return false;
	*bits = (IdBits){0};
	for (int i = 0; i < ID_LENGTH; i++)
	{
		uint64 *half = i <= 18 ? &bits->high : &bits->low;
		char c = chars[i];

		if (IS_HYPHEN_AT(i))
		{
			if (c != '-')
				return false;
		}
		else if (c >= '0' && c <= '9')
			*half = *half << 4 | (c - '0');
		else if (c >= 'a' && c <= 'f')
			*half = *half << 4 | (c - 'a' + 10);
		else
			return false;
	}
	return (bits->high & 0xF000) == 0x7000 && bits->low >> 62 == 2;
}

static void
write_hex(char *out, uint64 value, int digits)
{
	for (; digits > 0; value >>= 4)
		out[--digits] = "0123456789abcdef"[value & 15];
}

static text *
write_bits(IdBits bits)
{
	text *id = palloc(VARHDRSZ + ID_LENGTH);
	char *chars = VARDATA(id);
	SET_VARSIZE(id, VARHDRSZ + ID_LENGTH);
	memset(chars, '-', ID_LENGTH);
	write_hex(chars, bits.high >> 32, 8);
	write_hex(chars + 9, bits.high >> 16, 4);
	write_hex(chars + 14, bits.high, 4);
	write_hex(chars + 19, bits.low >> 48, 4);
	write_hex(chars + 24, bits.low, 12);
	return id;
}

text *
syncsub_generate_id(int64 position, TimestampTz recorded_at)
{
	IdBits bits = fixed_bits(position, recorded_at);

	bits.low |= pg_prng_uint64(&pg_global_prng_state) >> (64 - RANDOM_BITS);
	return write_bits(bits);
}

/*
 * Repeats are found by these ids, so they too are part of the storage format.
 */
text *
syncsub_derive_id(const text *command_id, int n)
{
	char *given = psprintf("%d:%s", n, text_to_cstring(command_id));
	const char *name = syncsub_to_utf8(given, (int) strlen(given));
	bytea *hash = DatumGetByteaPP(
		DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(name)));
	IdBits bits;

	memcpy(&bits, VARDATA_ANY(hash), sizeof(bits));
	return write_bits(
		(IdBits){.high = (pg_ntoh64(bits.high) & ~UINT64CONST(0xF000)) | 0x8000,
				 .low = pg_ntoh64(bits.low) >> 2 | UINT64CONST(2) << 62});
}

int64
syncsub_id_position(const text *id)
{
	IdBits bits;

	if (!read_bits(id, &bits))
		return -1;
	return (int64) ((bits.high & 0xFFF) << LOW_POSITION_BITS |
					(bits.low >> RANDOM_BITS & ((1 << LOW_POSITION_BITS) - 1)));
}

bool
syncsub_id_fits(const text *id, int64 position, TimestampTz recorded_at)
{
	IdBits expected = fixed_bits(position, recorded_at);
	IdBits bits;

	return read_bits(id, &bits) && bits.high == expected.high &&
		   bits.low >> RANDOM_BITS == expected.low >> RANDOM_BITS;
}
