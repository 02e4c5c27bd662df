/* Writes rows as comma-separated values, quoted as RFC 4180 says. */
#pragma once

#include "inspector/output/rows.h"

/* Each appends one record, with its newline. NULL is an empty field, and empty text is "". */
void append_csv_heading(GString *out, GStrv names);
void append_csv_row(GString *out, GStrv names, const json_t *row);
