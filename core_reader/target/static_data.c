#include "core_reader/target/static_data.h"

#include "core_reader/base/word.h"

static uint64_t word_in_file(const struct data_segment *data, address at)
{
    uint64_t word = 0;
    if (range_holds(data->range, at) && at - data->range.start + WORD <= data->initial_size)
        memcpy(&word, data->initial + (at - data->range.start), sizeof word);
    return word;
}

static struct error *overwritten(struct target *target, address at)
{
    g_autofree char *place = target_describe_address(target, at);
    return error_advise(error_new("the static data at %s has been overwritten.", place),
                        "The core is damaged, or the program wrote over its own memory.");
}

struct error *static_data_read_constant(struct target *target, const struct data_segment *data,
                                        address at, uint64_t *word)
{
    TRY(target_read_word(target, at, word));
    uint64_t original = word_in_file(data, at);
    return original && *word != original ? overwritten(target, at) : NULL;
}

struct error *static_data_read_pointer(struct target *target, const struct data_segment *data,
                                       address at, address *pointer)
{
    TRY(target_read_word(target, at, pointer));
    uint64_t original = word_in_file(data, at);
    /* A file is loaded at a multiple of the page size. */
    bool is_intact = *pointer && (*pointer - original) % SMALLEST_PAGE == 0;
    return original && !is_intact ? overwritten(target, at) : NULL;
}

/* Recognises __dso_handle, which points to itself: in the file it holds its own offset. */
static bool points_to_itself(struct target *target, address at, uint64_t original)
{
    if ((at - original) % SMALLEST_PAGE)
        return false;
    const struct mapping *first = target_mapping_at(target, at - original);
    return first && first->start == at - original && first->file_offset == 0 &&
           target_module_path(target, first->start) == target_module_path(target, at);
}

/* The entry of a weak import that no module defines, such as __gmon_start__, is bound to 0. */
static bool is_undefined_import(struct target *target, address at)
{
    const char *name = target_import_at(target, at);
    return name && !target_symbol(target, name, &(struct symbol){0});
}

struct error *static_data_check_linkage(struct target *target, address inside)
{
    struct data_segment data;
    if (!target_data_segment(target, inside, &data))
        return NULL;
    bool is_library =
        g_strcmp0(target_module_path(target, inside), target_info(target)->executable) != 0;
    address end = data.range.start + data.initial_size;
    for (address at = data.range.start + -data.range.start % WORD; at < end; at += WORD) {
        uint64_t original = word_in_file(&data, at);
        bool is_handle = original && points_to_itself(target, at, original);
        if (!is_handle && !(original && target_import_at(target, at)))
            continue;
        uint64_t word = target_is_untouched(target, at) ? original : target_peek_word(target, at);
        /* A library may lack __dso_handle, and is not relocated yet while dlopen loads it. */
        bool is_intact =
            is_handle && !is_library ? word == at : target_mapping_at(target, word) != NULL;
        is_intact |= !word && is_undefined_import(target, at);
        if (!is_intact && !(is_library && word == original))
            return overwritten(target, at);
        if (is_handle)
            break; /* the program's variables follow */
    }
    return NULL;
}
