/* Records collections and pauses. A pause lasts from Ruby's GC_ENTER to its GC_EXIT, and what
 * changed in between tells what it did. Ruby runs these hooks under its own locks, one at a time.
 */
#pragma once

void ruby_collections_count_from_now(void);
void ruby_collections_attach(void);

/* Safe in a hook. */
void ruby_collections_detach(void);

/* For a new ring. */
void ruby_collections_begin(void);

/* Counts the collections since the last that a hook saw. */
void ruby_collections_settle(void);
