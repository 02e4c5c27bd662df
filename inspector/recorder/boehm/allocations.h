/* Samples allocations, by wrapping the calls that the loaded modules make to a shared libgc. */
#pragma once

/* Before main. */
void boehm_allocations_install(void);

/* With each new ring. */
void boehm_allocations_begin(void);

/* Warns, once, if the samples stand for much less than libgc has allocated. */
void boehm_allocations_check(void);
