/* Reads the memory of a live process without unsharing its pages. Private to this folder.
 *
 * process_vm_readv is the fastest way to read, but it makes the kernel give the process a private
 * copy of each copy-on-write page. /proc/PID/mem leaves such pages shared, at a quarter of the
 * speed. /proc/PID/pagemap tells which of the two a page needs. */
#pragma once

#include "core_reader/target/target.h"

struct process_memory {
    pid_t thread; /* a living thread: a main thread that has ended has no memory */
    int pagemap, mem;
    size_t page_size;
};

/* Consecutive pages that are read in the same way. */
struct page_run {
    struct range range;
    bool is_copy_on_write;
    bool is_anonymous_and_present, is_swapped; /* set only by process_memory_touched */
};

/* Opens the /proc files of memory->thread. */
struct error *process_memory_open(struct process_memory *memory, const struct target *target);
void process_memory_close(struct process_memory *memory);

/* Like read(2), these may read less than was asked for. They fail with EFAULT where there is no
 * memory, and with ESRCH when the thread has ended. */
ssize_t process_memory_read(const struct process_memory *memory, address from, void *buffer,
                            size_t size);
ssize_t process_memory_read_run(const struct process_memory *memory, struct page_run run,
                                void *buffer);

/* Of struct page_run, by address: the pages of the mappings that may hold anything but zeros. */
GArray *process_memory_touched(const struct process_memory *memory, const GArray *mappings);
