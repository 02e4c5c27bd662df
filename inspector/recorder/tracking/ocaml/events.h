/* Turns the events of OCaml's collector into collections and pauses. */
#pragma once

#include "inspector/recorder/tracking/ocaml/pause.h"

/* OCaml 4: around each call of a function that collects. If phase_begin returns true, phase_end
 * must follow. */
bool phase_begin(struct ocaml_pause *thread, enum ring_phase phase);
void phase_end(struct ocaml_pause *thread, enum ring_phase phase);

/* OCaml 5: at each span that the runtime marks for Runtime_events. */
void spans_begin(struct ocaml_pause *thread, int number);
void spans_end(struct ocaml_pause *thread, int number);

/* Whether spans_begin or spans_end would do anything for this span. */
bool spans_matter(int number, bool is_end);

/* A late start may fall inside a collection. This skips spans until the world is next stopped. */
void spans_skip_until_leader(void);
