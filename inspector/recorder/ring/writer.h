/* Writes this process's ring. Nothing here locks, waits or calls malloc.
 * A forked child starts with no ring: it can neither see nor write its parent's. */
#pragma once

#include "core_reader/model/figures.h"
#include "core_reader/model/ring.h"

#include <dlfcn.h>
#include <stdbool.h>

struct ring_identity {
    const char *runtime, *runtime_version, *mode;
    uint32_t flags;
};

/* Creates a ring that counts from the given moment, and returns its descriptor for the caller to
 * close. Returns -1 with errno set on failure, and with EALREADY on any later call in the process.
 */
int ring_open(const struct ring_identity *identity, int64_t start_ns, int64_t start_cpu_ns);

/* In a forked child that is not to be recorded: ring_open then gives it no ring. */
void ring_disable(void);

/* For a debugger, which records one program after another. */
void ring_close(void);

/* While this is false, the functions below do nothing. */
bool ring_is_open(void);

/* The one copy of a text, cut to RING_MAX_TEXT. 0 for NULL, and when the arena has run short. */
ring_text ring_add_text(const char *text);

/* The word that stands for a frame under RING_FRAMES_ARE_NAMED. Likewise 0 when there is no room.
 */
uint32_t ring_add_frame(const char *function, const char *file, int line, bool is_library);

/* For an open ring: a new memfd with a copy of it, or -1. */
int ring_copy(void);

/* For an open ring. */
void ring_add_figures(const struct figures *figures);

void ring_warn(const char *message);
void ring_set_flag(enum ring_flag flag);

struct stack_key {
    const char *cause;
    bool is_exact;
    const char *primitive; /* or NULL */
    const uint64_t *frames;
    size_t frame_count;
    bool is_cut;
};

/* The record for a stack, added if it is new. When the arena runs short, stacks keep their
 * innermost frames only, and at last none. */
uint32_t ring_stack(const struct stack_key *key, bool *is_new);

/* The record for the same frames with another cause. */
uint32_t ring_stack_with_cause(uint32_t stack, const char *cause, bool is_exact);

/* Adds to a stack's totals; max_pause_ns is a maximum. */
void ring_charge(uint32_t stack, const struct ring_totals *amounts);

/* Adds to what a stack has allocated. Freeing is a negative amount of live_bytes. */
void ring_charge_allocations(uint32_t stack, const struct ring_allocations *amounts);

void ring_start_sampling(int64_t interval, const char *coverage);
void ring_stop_sampling(const char *reason);

/* Counts a sample that is left out of the live bytes. */
void ring_count_untracked(int64_t bytes);

void ring_write(struct ring_event *event);

/* Charges a pause that has ended to its stack, and writes it under a new id. For a runtime without
 * domains, whose pauses come in one piece. */
void ring_add_pause(struct ring_event pause);

uint64_t ring_next_pause_id(void);
void ring_count_unseen(uint64_t collections);

/* Until it is given 0, the reader counts the collections from that one on as unseen. */
void ring_mark_unseen_from(uint64_t number);

/* Notes that the process is alive, and now and then how much CPU time it has used. */
void ring_tick(int64_t now_ns, bool is_last);
bool ring_has_ended(void);

/* Of all pauses so far. */
int64_t ring_pause_ns(void);

/* The first file of each ring. */
void ring_add_executable(void);

/* Notes the ELF file that holds an address, once. */
void ring_add_module(const void *inside);

/* Notes a library that may be unloaded again, and returns the bias that its frames take. */
uint64_t ring_add_plugin(const struct dl_find_object *plugin);

/* `directory`, of at most PATH_MAX bytes, is what a relative name starts from. */
void ring_add_script(const char *directory, const char *name);
