/* Writes the ring: the shared memory that holds a process's collections, pauses and stacks. Nothing
 * here locks, waits or calls malloc. A forked child does not inherit its parent's ring. */
#pragma once

#include "core_reader/model/figures.h"
#include "inspector/recorder/ring/capture.h"
#include "inspector/recorder/ring/state.h"

#include <dlfcn.h>
#include <stdbool.h>

struct ring_identity {
    const char *runtime, *runtime_version, *mode;
    uint32_t flags;
};

/* Creates the ring, and returns its descriptor for the caller to close. Returns -1 and sets errno
 * on failure. Only a process's first call can succeed; later calls set EALREADY. */
int ring_open(const struct ring_identity *identity, int64_t start_ns, int64_t start_cpu_ns);

/* Makes ring_open fail, in a forked child that is not to be recorded. */
void ring_disable(void);

/* Allows another ring_open, for a debugger that records one program after another. */
void ring_close(void);

/* While this is false, the functions below do nothing. */
static inline bool ring_is_open(void)
{
    return ring_state && LOAD(ring_state->header);
}

/* Interns a string, cut to RING_MAX_TEXT. Returns 0 for NULL, or if the arena is full. */
ring_text ring_add_text(const char *text);

/* Interns a frame for a ring with RING_FRAMES_ARE_NAMED. Returns 0 if the arena is full. */
uint32_t ring_add_frame(const char *function, const char *file, int line, bool is_library);

/* Copies the ring, which must be open, to a new memfd. Returns its descriptor, or -1. */
int ring_copy(void);

/* The ring must be open. */
void ring_add_figures(const struct figures *figures);
void ring_add_peak(int64_t resident_size);

void ring_warn(const char *message);
void ring_set_flag(enum ring_flag flag);

struct stack_key {
    const char *cause;
    bool is_exact;
    const char *primitive;  /* or NULL */
    const uint64_t *frames; /* of a captured_stack */
    size_t frame_count;
    bool is_cut, is_costly;
};

/* Interns a stack, and returns its record. Sets *is_new, unless NULL, if the stack was added. As
 * the arena fills up, new stacks keep fewer frames, and finally none. */
uint32_t ring_stack(const struct stack_key *key, bool *is_new);

/* Ends the capture, and interns its stack with an exact cause. */
uint32_t ring_captured_stack(struct captured_stack *stack, const char *cause);

/* The record for the same frames with another cause. */
uint32_t ring_stack_with_cause(uint32_t stack, const char *cause, bool is_exact);

/* Adds to a stack's totals; max_pause_ns is a maximum. */
void ring_charge(uint32_t stack, const struct ring_totals *amounts);

/* Adds to a stack's allocation totals. A negative live_bytes records freeing. */
void ring_charge_allocations(uint32_t stack, const struct ring_allocations *amounts);

void ring_charge_promotion(uint32_t stack, int64_t bytes);

/* Says where the table of samples is, and that live bytes are measured. */
void ring_add_sample_table(const struct ring_sample *slots, size_t slot_count);

void ring_start_sampling(int64_t interval, const char *coverage);
void ring_stop_sampling(const char *reason);

/* Counts a sample that is left out of the live bytes. */
void ring_count_untracked(int64_t bytes);

void ring_write(struct ring_event *event);

struct pause_times {
    int64_t start_ns, duration_ns, cpu_ns;
};

/* Gives a finished pause an id, writes it, and adds it to its stack's totals. For a runtime that
 * has no domains and does not join pauses. */
void ring_add_pause(struct pause_times times, struct ring_event pause);

uint64_t ring_next_pause_id(void);
void ring_count_unseen(uint64_t collections);

/* Makes the reader count the collections from this number on as unseen. 0 cancels that. */
void ring_mark_unseen_from(uint64_t number);

/* Updates the ring's latest time, and at intervals the process's CPU time. */
void ring_tick(int64_t now_ns, bool is_last);
bool ring_has_ended(void);

/* The total duration of all pauses so far. */
int64_t ring_pause_ns(void);

/* Remembers the size and time of each library, so that later rings describe the files that were
 * loaded. Call this only at the program's start, when none of the libraries can be unloaded. */
void ring_note_libraries(void);

/* Adds the executable, which must be the first file of each ring. */
void ring_add_executable(void);

/* Adds the ELF file that contains an address, unless the ring has that file already. */
void ring_add_module(const void *inside);

/* Adds a library that may be unloaded later. Returns the bias to add to its frames' offsets. */
uint64_t ring_add_plugin(const struct dl_find_object *plugin);

/* Adds a bytecode file. A relative name is resolved in `directory`, of up to PATH_MAX bytes. */
void ring_add_script(const char *directory, const char *name);
