#include "core_reader/ruby/conventions.h"
#include "core_reader/runtime.h"

static struct error *ruby_open(struct target *target, struct program **program)
{
    struct symbol symbol;
    if (!target_symbol(target, "ruby_version", &symbol))
        return NULL;
    g_autofree char *version = NULL;
    TRY(target_read_string(target, symbol.start, symbol.size, &version));
    *program = g_new0(struct program, 1);
    (*program)->process.runtime_version = intern_text(version);
    (*program)->process.mode = RUBY_MODE;
    return NULL;
}

static void ruby_close(struct program *program)
{
    g_free(program);
}

static struct error *ruby_read(struct program *program G_GNUC_UNUSED, unsigned parts,
                               struct snapshot *snapshot)
{
    snapshot_omit(snapshot, parts, error_new("gcwhy reads only the history of a Ruby program."));
    return NULL;
}

static bool ruby_is_settled(struct program *program G_GNUC_UNUSED)
{
    return true;
}

static struct error *ruby_show(struct program *program G_GNUC_UNUSED, struct shown_value *value)
{
    return no_object_at(value->at);
}

const struct runtime ruby_runtime = {
    .name = "ruby",
    .open = ruby_open,
    .close = ruby_close,
    .read = ruby_read,
    .is_settled = ruby_is_settled,
    .show = ruby_show,
};
