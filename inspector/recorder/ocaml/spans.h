/* Turns the spans that OCaml 5 marks for Runtime_events into collections and pauses. */
#pragma once

#include <stdbool.h>

/* For a late start, which may come in the middle of a collection: counts from the next on. */
void spans_await_leader(void);

void spans_begin(int number);
void spans_end(int number);

/* Whether that call would do anything. */
bool spans_matter(int number, bool is_end);
