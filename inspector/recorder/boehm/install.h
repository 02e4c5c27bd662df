/* The parts of the Boehm GC recorder that install.c sets up. */
#pragma once

#include "inspector/recorder/boehm/api.h"

/* These run once, after libgc_find. */
void boehm_stack_prepare(void);
void second_copy_watch(void);
void callbacks_install(void);

/* Returns NULL, or a clause that says why the program cannot be sampled. */
const char *boehm_allocations_install(void);

/* These run for each new ring. */
void second_copy_begin(void);
void boehm_allocations_begin(void);

/* Warns, once, if the samples add up to much less than libgc has allocated. */
void boehm_allocations_check(void);

void boehm_gather_figures(struct figures *figures);
