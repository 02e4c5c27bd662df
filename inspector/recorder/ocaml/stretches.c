#include "inspector/recorder/ocaml/stretches.h"

#include "inspector/recorder/ocaml/collections.h"
#include "inspector/recorder/ocaml/pause.h"
#include "inspector/recorder/ocaml/runtime.h"

bool stretch_begin(enum ring_phase phase)
{
    /* The runtime does not count a collection of an empty heap. */
    if (phase == RING_MINOR && !runtime_young_bytes())
        return false;
    if (!pause_enter(phase))
        return true;
    collections_settle(pause_is_nested());
    if (phase == RING_MINOR)
        collections_begin_minor(true, pause_is_nested());
    else if (phase == RING_MAJOR)
        collections_advance_major(false);
    return true;
}

void stretch_end(enum ring_phase phase)
{
    if (pause_is_recorded() && phase == RING_MINOR)
        collections_end_minor(true);
    else if (pause_is_recorded())
        collections_settle(true);
    pause_leave();
}
