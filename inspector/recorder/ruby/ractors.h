/* Notices the first Ractor before it runs, in the versions where it would break the hooks or be
 * broken by them. Ruby has no event for that. */
#pragma once

/* Before main. */
void ruby_ractors_install(void);

/* Before any other hook is added, since the first that is added runs last. */
void ruby_ractors_attach(void);
void ruby_ractors_detach(void);

/* Repeats the warning in a new ring. */
void ruby_ractors_begin(void);
