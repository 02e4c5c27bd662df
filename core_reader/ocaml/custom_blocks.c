/* Measures the memory that OCaml's custom blocks own outside the heap. */
#include "core_reader/ocaml/bigarray.h"
#include "core_reader/ocaml/graph.h"

/* Fields of the custom block, and bits of its flags. */
enum { DATA = 1, DIMENSION_COUNT, FLAGS, PROXY, DIMENSIONS };
enum { KIND_MASK = 0xff, IS_MANAGED = 0x200, IS_MAPPED = 0x400 };

/* caml_ba_proxy, which slices of one Bigarray share. `size` is set only for a mapped file. */
struct proxy {
    uint64_t references;
    address data;
    uint64_t size;
};

enum { CHANNEL_BUFFER_SIZE = 65536 };
static const uint64_t max_size = UINT64_C(1) << 47;

bool bigarray_decode(const unaligned_word *fields, struct bigarray *bigarray)
{
    static const uint8_t element_sizes[] = {4, 8, 1, 1, 2, 2, 4, 8, 8, 8, 8, 16, 1, 2};
    uint64_t count = header_fields(fields[-1]);
    if (count < DIMENSIONS || fields[DIMENSION_COUNT] > count - DIMENSIONS ||
        (fields[FLAGS] & KIND_MASK) >= sizeof element_sizes)
        return false;
    *bigarray = (struct bigarray){.data = fields[DATA],
                                  .proxy = fields[PROXY],
                                  .size = element_sizes[fields[FLAGS] & KIND_MASK],
                                  .is_owned = fields[FLAGS] & (IS_MANAGED | IS_MAPPED),
                                  .is_mapped = fields[FLAGS] & IS_MAPPED,
                                  .dimension_count = fields[DIMENSION_COUNT],
                                  .dimensions = fields + DIMENSIONS};
    for (size_t i = 0; i < bigarray->dimension_count; i++) {
        if (__builtin_mul_overflow(bigarray->size, bigarray->dimensions[i], &bigarray->size))
            return false;
    }
    return bigarray->size < max_size;
}

static bool uses_glibc_malloc(struct target *target)
{
    struct symbol malloc;
    struct symbol glibc;
    return target_symbol(target, "malloc", &malloc) &&
           target_symbol(target, "gnu_get_libc_version", &glibc) &&
           target_mapping_at(target, malloc.start) == target_mapping_at(target, glibc.start);
}

/* A slice keeps a whole buffer alive, but only the original Bigarray knew the buffer's size.
 * Returns a lower bound from glibc's malloc header, which has the size rounded up; or 0. */
static uint64_t allocated_size(struct target *target, address data)
{
    enum { FLAG_BITS = 7, IS_OWN_MAPPING = 2, MAX_ROUNDING = 48 };
    uint64_t header = uses_glibc_malloc(target) ? target_peek_word(target, data - WORD) : 0;
    uint64_t size = header & ~(uint64_t)FLAG_BITS;
    uint64_t rounding = MAX_ROUNDING + (header & IS_OWN_MAPPING ? target_page_size(target) : 0);
    return size > rounding && size < max_size ? size - rounding : 0;
}

/* Moves the slice's `data` to the start of the whole buffer. */
static uint32_t shared_buffer(struct graph *graph, struct bigarray *slice)
{
    GArray *sizes = graph->heap->shared_buffers;
    struct proxy proxy;
    if (!succeeded(target_read(graph->target, slice->proxy, &proxy, sizeof proxy)) ||
        slice->data - proxy.data >= max_size)
        return 0;
    void *key = GSIZE_TO_POINTER(slice->proxy);
    if (!g_hash_table_contains(graph->buffers, key)) {
        uint64_t size =
            slice->is_mapped ? proxy.size % max_size : allocated_size(graph->target, proxy.data);
        g_array_append_val(sizes, size);
        g_hash_table_insert(graph->buffers, key, GUINT_TO_POINTER(sizes->len));
    }
    uint32_t buffer = GPOINTER_TO_UINT(g_hash_table_lookup(graph->buffers, key));
    uint64_t *size = &g_array_index(sizes, uint64_t, buffer - 1);
    *size = MAX(*size, slice->data + slice->size - proxy.data);
    slice->data = proxy.data;
    return buffer;
}

struct error *graph_add_buffer(struct graph *graph, struct external external, address at)
{
    TRY(heap_add_external(graph->heap, external));
    return heap_add_owned_buffer(graph->heap, (struct owned_buffer){at, external.object});
}

/* A block without a finaliser cannot free what it points to, so another owner comes first. */
struct error *graph_add_wrapper(struct graph *graph, object_id object, const unaligned_word *fields)
{
    enum { MOST_WORDS = 64, FINALIZE = 8 };
    bool is_custom = header_tag(fields[-1]) == CUSTOM_TAG;
    uint64_t words = MIN(header_fields(fields[-1]), MOST_WORDS);
    bool may_borrow = !is_custom || !target_peek_word(graph->target, fields[0] + FINALIZE);
    return heap_add_wrapper(graph->heap, (struct wrapper){object, 0, may_borrow, (uint16_t)words});
}

struct error *custom_add_external(struct graph *graph, object_id object,
                                  const unaligned_word *fields)
{
    const char *type = heap_type_of(graph->heap, object);
    if (g_str_equal(type, "custom channel"))
        return graph_add_buffer(graph, (struct external){object, .size = CHANNEL_BUFFER_SIZE},
                                fields[DATA]);
    if (g_str_equal(type, "custom"))
        return heap_add_fault(graph->heap,
                              (struct fault){.at = heap_address_of(graph->heap, object),
                                             .object = object,
                                             .word = fields[0],
                                             .problem = "points to no custom operations"});
    struct bigarray bigarray;
    if (!g_str_equal(type, BIGARRAY_TYPE))
        return graph_add_wrapper(graph, object, fields);
    if (!bigarray_decode(fields, &bigarray))
        return NULL;
    if (!bigarray.is_owned)
        return heap_add_wrapper(graph->heap, (struct wrapper){object, DATA, .may_borrow = true, 1});
    uint32_t buffer = bigarray.proxy ? shared_buffer(graph, &bigarray) : 0;
    return graph_add_buffer(graph, (struct external){object, buffer, bigarray.size}, bigarray.data);
}
