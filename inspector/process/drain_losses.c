/* Counts the processes and heap snapshots that were not recorded, for the user and for the
 * database. */
#include "inspector/process/drain_state.h"
#include "inspector/process/warnings.h"

enum { MOST_REASONS = 8 };

struct loss {
    enum loss_kind kind;
    const char *reason, *advice; /* interned */
    int64_t count;
    int64_t stored_count;
};

GArray *losses_create(void)
{
    return g_array_new(false, false, sizeof(struct loss));
}

void losses_add(struct drain *drain, enum loss_kind kind, struct error *reason)
{
    CLEANUP(error) struct error *owned = reason;
    GArray *losses = drain->losses;
    if (!owned)
        return;
    struct loss loss = {kind, intern_text(owned->cause), intern_text(owned->advice), .count = 1};
    if (losses->len >= MOST_REASONS)
        loss =
            (struct loss){kind, intern_text("there were more reasons than are shown."), .count = 1};
    for (size_t i = 0; i < losses->len; i++) {
        struct loss *known = &g_array_index(losses, struct loss, i);
        if (known->kind == kind &&
            (known->reason == intern_text(owned->cause) || known->reason == loss.reason)) {
            known->count++;
            return;
        }
    }
    g_array_append_val(losses, loss);
}

static char *describe(const struct loss *loss, int64_t count)
{
    bool is_process = loss->kind == LOST_PROCESS;
    if (count == 1)
        return g_strdup_printf("a %s: %s",
                               is_process ? "process was not recorded" : "heap snapshot is missing",
                               loss->reason);
    return g_strdup_printf(
        "%ld %s. For each, %s", count,
        is_process ? "processes were not recorded" : "heap snapshots are missing", loss->reason);
}

/* A warning belongs to a process, so a loss is stored under the first process. */
static struct error *write_loss(struct database *database, struct loss *loss)
{
    g_autofree char *earlier = describe(loss, loss->stored_count);
    g_autofree char *message = describe(loss, loss->count);
    loss->stored_count = loss->count;
    return database_replace_warning(database, earlier, message);
}

bool losses_are_due(const struct drain *drain)
{
    for (size_t i = 0; i < drain->losses->len; i++) {
        const struct loss *loss = &g_array_index(drain->losses, struct loss, i);
        if (loss->stored_count != loss->count)
            return true;
    }
    return false;
}

struct error *losses_write(struct drain *drain)
{
    for (size_t i = 0; i < drain->losses->len; i++) {
        struct loss *loss = &g_array_index(drain->losses, struct loss, i);
        if (loss->stored_count != loss->count)
            TRY(write_loss(drain->database, loss));
    }
    return NULL;
}

void losses_report(struct drain *drain)
{
    for (size_t i = 0; i < drain->losses->len; i++) {
        const struct loss *loss = &g_array_index(drain->losses, struct loss, i);
        g_autofree char *message = describe(loss, loss->count);
        struct error *error = error_new("%s", message);
        warnings_add(drain->warnings,
                     loss->advice ? error_advise(error, "%s", loss->advice) : error);
    }
}
