#include "core_reader/ocaml/descriptors.h"

#include "core_reader/ocaml/variables.h"

enum { MAX_PROBES = 1 << 16, MAX_INLINING = 256, MAX_NAME = 4096, MAX_TABLE = 1 << 26 };

/* Debug information is two 32-bit words for each inlined call. */
enum { HAS_NEXT = 1, NAME_OFFSET_MASK = 0x3fffffc };

struct error *descriptor_read(struct target *target, address at, struct descriptor *descriptor)
{
    uint16_t fields[2];
    TRY(target_read(target, at + DESCRIPTOR_FRAME_SIZE, fields, sizeof fields));
    *descriptor = (struct descriptor){.at = at, .frame_size = fields[0], .live_count = fields[1]};
    return NULL;
}

struct error *descriptor_table_find(const struct ocaml *ocaml, struct descriptor_table *table)
{
    struct target *target = ocaml->target;
    if (!ocaml->version->has_domains) {
        TRY(ocaml_global(target, "caml_frame_descriptors", &table->slots));
        return ocaml_global(target, "caml_frame_descriptors_mask", &table->mask);
    }
    const struct ocaml_version *version = ocaml->version;
    address at;
    uint32_t mask;
    TRY(ocaml_find_static(ocaml, CURRENT_FRAME_DESCRS, &at));
    if (version->has_descriptor_versions)
        TRY(target_read_word(target, at, &at));
    *table = (struct descriptor_table){0};
    if (!at) /* the runtime has not started */
        return NULL;
    TRY(target_read(target, at + version->descriptors_mask, &mask, sizeof mask));
    table->mask = mask;
    return target_read_word(target, at + version->descriptors_table, &table->slots);
}

struct error *descriptor_find(const struct ocaml *ocaml, address pc, struct descriptor *descriptor)
{
    const struct descriptor_table *table = &ocaml->descriptors;
    for (uint64_t probe = 0; probe < MAX_PROBES; probe++) {
        address at;
        address return_address;
        TRY(target_read_word(ocaml->target,
                             table->slots + (((pc >> 3) + probe) & table->mask) * WORD, &at));
        if (!at)
            break;
        TRY(target_read_word(ocaml->target, at, &return_address));
        if (return_address == pc)
            return descriptor_read(ocaml->target, at, descriptor);
    }
    return error_new("%#" PRIx64 " is not a return address of OCaml code.", pc);
}

/* A descriptor of combined allocations has an entry for each, in reverse order. Some may be 0. */
static struct error *find_debug_info(struct target *target, const struct descriptor *descriptor,
                                     unsigned nth, address *info)
{
    address at = descriptor->at + DESCRIPTOR_LIVE_SLOTS + descriptor->live_count * sizeof(uint16_t);
    uint8_t count = 1;
    if (descriptor->frame_size & FRAME_ALLOCATES) {
        TRY(target_read(target, at, &count, sizeof count));
        at += 1 + (address)count;
    }
    at = (at + 3) & ~(address)3;
    for (unsigned i = nth; i < count; i++) {
        address entry = at + (count - 1 - i) * sizeof(uint32_t);
        uint32_t offset;
        TRY(target_read(target, entry, &offset, sizeof offset));
        *info = entry + offset;
        if (offset)
            return NULL;
    }
    *info = 0;
    return NULL;
}

/* OCaml 5.2 added a long form for locations that do not fit in the two words. */
static struct error *read_location(struct target *target, bool has_long_form, address info,
                                   const uint32_t words[2], struct frame *location)
{
    bool is_long = has_long_form && words[1] >> 31;
    location->line =
        (int)(is_long ? (words[1] >> 12) & 0x7ffff : words[1] >> (has_long_form ? 19 : 12));
    address names = info + (words[0] & NAME_OFFSET_MASK);
    int32_t file_offset;
    TRY(target_read(target, names, &file_offset, sizeof file_offset));
    g_autofree char *function = NULL;
    g_autofree char *file = NULL;
    TRY(target_read_string(target, names + (is_long ? 12 : 4), MAX_NAME, &function));
    TRY(target_read_string(target, names + (address)(int64_t)file_offset, MAX_NAME, &file));
    location->function = g_intern_string(function);
    location->file = g_intern_string(file);
    return NULL;
}

struct error *descriptor_locations(struct target *target, const struct ocaml_version *version,
                                   address at, unsigned nth, GArray *locations)
{
    struct descriptor descriptor;
    address info = 0;
    TRY(descriptor_read(target, at, &descriptor));
    TRY(find_debug_info(target, &descriptor, nth, &info));
    for (size_t depth = 0; info && depth < MAX_INLINING; depth++) {
        uint32_t words[2];
        TRY(target_read(target, info, words, sizeof words));
        struct frame location = {0};
        TRY(read_location(target, version->has_long_locations, info, words, &location));
        g_array_append_val(locations, location);
        info = words[0] & HAS_NEXT ? info + sizeof words : 0;
    }
    return NULL;
}

/* The offset of the descriptor after the one at `offset`, as in the runtime's next_frame_descr. */
static size_t next_descriptor(const uint8_t *table, size_t size, size_t offset, uint16_t *flags)
{
    uint16_t fields[2];
    memcpy(fields, table + offset + DESCRIPTOR_FRAME_SIZE, sizeof fields);
    *flags = fields[0];
    offset += DESCRIPTOR_LIVE_SLOTS + fields[1] * sizeof(uint16_t);
    size_t count = 1;
    if (*flags & FRAME_ALLOCATES && offset < size) {
        count = table[offset];
        offset += 1 + count;
    }
    if (*flags & FRAME_HAS_DEBUG_INFO)
        offset = ((offset + 3) & ~(size_t)3) + count * sizeof(uint32_t);
    return (offset + WORD - 1) / WORD * WORD;
}

const char *descriptors_function_name(struct target *target, const struct ocaml_version *version,
                                      const struct symbol *table, struct range code)
{
    if (table->size < WORD || table->size > MAX_TABLE)
        return NULL;
    g_autofree uint8_t *bytes = g_malloc(table->size);
    if (!succeeded(target_read(target, table->start, bytes, table->size)))
        return NULL;
    g_autoptr(GArray) locations = frames_create();
    uint64_t count;
    memcpy(&count, bytes, sizeof count);
    for (size_t offset = WORD; count > 0 && offset + DESCRIPTOR_LIVE_SLOTS <= table->size;
         count--) {
        address descriptor = table->start + offset;
        address pc;
        uint16_t flags;
        memcpy(&pc, bytes + offset, sizeof pc);
        offset = next_descriptor(bytes, table->size, offset, &flags);
        /* The earlier locations are those of inlined functions. */
        if (flags & FRAME_HAS_DEBUG_INFO && range_holds(code, pc - 1) &&
            succeeded(descriptor_locations(target, version, descriptor, 0, locations)) &&
            locations->len > 0)
            return g_array_index(locations, struct frame, locations->len - 1).function;
    }
    return NULL;
}
