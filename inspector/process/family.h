/* A running process and its descendants, each of which gets the recorder if it has a runtime.
 * A forked child inherits it. But nothing tells of an exec, so those are found by looking. */
#pragma once

#include "inspector/process/attach.h"
#include "inspector/process/recording.h"

struct family;

/* Fails if the first process cannot be recorded. What concerns the others goes to the problems. All
 * that is given is borrowed. */
struct error *family_create(const struct recording_options *options, struct collector *collector,
                            struct listener *listener, GPtrArray *problems, struct family **family);

/* Whether it has started programs that were not recorded, which may have had no runtime. */
bool family_has_strangers(const struct family *family);

/* Also takes our address out of their recorders. */
void family_destroy(struct family *family);

/* Looks for new programs, if that is due. Returns the milliseconds until it is again, or -1 once
 * the first process and all that were recorded have ended. */
int family_poll(struct family *family);
