/* The back end for a live process: what live.c and live_capture.c share. Private to this folder. */
#pragma once

#include "core_reader/target/backend.h"
#include "core_reader/target/copy.h"
#include "core_reader/target/freeze.h"
#include "core_reader/target/procfs.h"

struct live {
    struct process_memory memory;
    GString *auxv;         /* the auxiliary vector, which every exec replaces */
    struct freeze *freeze; /* set while the process is stopped */

    /* Set by target_capture. */
    struct copy *copy;
    struct task_status status;
    int64_t shared_size;
    GArray *uncopied_runs; /* of struct page_run: in files that are mapped privately as data */
    char *directory;       /* the working directory */
};

bool live_find_residence(struct target *target, struct residence *residence);

struct error *live_has_ended(const struct target *target);

/* Reads from the process itself, even if it has been copied. */
struct error *live_read_process(struct target *target, address from, void *buffer, size_t size);
