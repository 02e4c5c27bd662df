/* Parses the durations, points in time, sizes and addresses that users type. */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

/* "0x7f3a5c0012a8", or in decimal as SQL has it. */
struct error *address_parse(const char *text, uint64_t *at);

/* A holder's name may stand for an address. Only text that starts with a digit is an address. */
bool is_holder_name(const char *text);
struct error *address_or_name_check(const char *text);

/* "512M" or "1.5GiB", in bytes. The units are powers of 1024. */
struct error *size_parse(const char *text, int64_t *size);

/* "5ms" or "1.5s", in nanoseconds. */
struct error *duration_parse(const char *text, int64_t *duration);

/* Nanoseconds since the epoch, for a recording that ran from `start` to `end`. The text is an
 * offset from the start ("2s") or from the end ("-2s"), a local time of day ("14:03:22.5"), or
 * ISO 8601 ("2024-05-01T14:03:22Z"). */
struct error *moment_parse(const char *text, int64_t start, int64_t end, int64_t *moment);
