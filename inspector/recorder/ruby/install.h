/* The parts of the Ruby recorder that install.c sets up. */
#pragma once

#include "inspector/recorder/ruby/api.h"

/* These run once: when the recorder starts, and then in this order when the VM runs. Ruby calls the
 * oldest hook last, which the Ractor check relies on. */
void ruby_ractors_install(void);
void ruby_ractors_attach(void);
void ruby_hooks_add(void);

/* False if the program already has a Ractor, and hooks would crash this version of Ruby. */
bool ruby_ractors_allow_hooks(void);

/* False once the program has a Ractor that would hide allocations or collections. */
bool ruby_ractors_allow_sampling(void);

/* NULL, or a clause that says why the program cannot be sampled any more. */
const char *ruby_allocations_refusal(void);

/* Starts sampling. Any thread that holds the VM's lock may call this, but not from a hook. */
void ruby_allocations_start(void);

/* Call for the events GC_ENTER, GC_END_MARK and GC_EXIT. */
void ruby_allocations_follow_collector(const struct trace_arg *event);

/* These run for each new ring. */
void ruby_allocations_begin(void);
void ruby_hooks_begin(void);
void ruby_ractors_begin(void);

/* These each stop one part, and are safe to call from a hook. */
void ruby_pauses_stop(void);
void ruby_allocations_stop(const char *reason); /* a reason, unless NULL, becomes a warning */
void ruby_ractors_detach(void);
