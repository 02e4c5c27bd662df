/* Notices the first Ractor before it runs, in the versions where it would break the hooks or be
 * broken by them. Ruby has no event for that. */
#pragma once

#include <stdbool.h>

void ruby_ractors_install(void);

/* False if the program has had a Ractor already, and this Ruby would crash. */
bool ruby_ractors_allow_hooks(void);

/* Before any other hook is added, since the first that is added runs last. */
void ruby_ractors_attach(void);
void ruby_ractors_detach(void);

/* Repeats the warning in a new ring. */
void ruby_ractors_begin(void);
