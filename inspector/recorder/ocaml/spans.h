/* Turns the spans that OCaml 5 marks for Runtime_events into collections and pauses. */
#pragma once

#include <stdbool.h>

void spans_begin(int span);
void spans_end(int span);

/* Whether that call would do anything. */
bool spans_matter(int span, bool is_end);
