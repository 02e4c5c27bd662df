#include "core_reader/ruby/layout.h"

/* clang-format off */
#define FIRST_IMEMOS                                                                               \
    IMEMO_ENV, IMEMO_CREF, IMEMO_SVAR, IMEMO_THROW_DATA, IMEMO_IFUNC, IMEMO_MEMO,                  \
    IMEMO_METHOD_ENTRY, IMEMO_ISEQ, IMEMO_TMPBUF

#define VALUES_3                                                                                   \
    .generic_ivars_variable = "generic_iv_tbl_", .generic_ivars_flag = 0x400,                      \
    .tmpbuf_start = 16, .tmpbuf_count = 32,                                                        \
    .imemo_types = {FIRST_IMEMOS, IMEMO_AST, IMEMO_STRTERM, IMEMO_CALL_INFO, IMEMO_CALL_CACHE,     \
                    IMEMO_CONSTANT_CACHE, IMEMO_UNKNOWN, IMEMO_UNKNOWN}

#define SHAPES_3(shape_size, too_complex, name)                                                    \
    {.size = (shape_size), .parent = 28, .field_count = 16, .capacity = 20, .type = 24,            \
     .id_mask = UINT32_MAX, .count_mask = UINT32_MAX, .table_type = (too_complex),                 \
     .embedded_flag = 0x2000, .variable = (name)}

#define VALUES_FROM_3_2                                                                            \
    .nil = 4, .undefined = 0x24, .shared_root_flag = 0x1000000, .array_length_mask = 0x3f8000

#define CLASSES_FROM_3_2                                                                           \
    .super = 16, .methods = 24, .ivars = 32, .constants = 40, .callable_methods = 48,              \
    .call_caches = 56, .variable_caches = 64, .includer = 136

#define CODE_FROM_3_2                                                                              \
    .lines = 112, .line_count = 128, .line_index = 136, .local_names = 144, .catch_table = 152,    \
    .parent = 160, .caches = 176, .calls = 184, .local_count = 232,                                \
    .cache_counts = 236, .cache_kinds = 4, .call_count = 252

static const struct ruby_layout layouts[] = {
    {3, 1, .vm_scan_size = 9344, .ractors = RACTORS_CRASH_HOOKS,
     .value = {VALUES_3, .nil = 8, .undefined = 0x34, .old_flags = 0x60, .singleton_flag = 0x1000,
               .shared_flag = 0x4000, .shared_root_flag = 0x20000, .array_length_mask = 0x18000,
               .struct_length_mask = 0x6000, .string_length_mask = 0x7c000,
               .has_transient_heap = true},
     .shape = {.embedded_flag = 0x2000},
     .class = {.extension = 24, .super = 16, .ivars = 8, .methods = 16, .constants = 24,
               .callable_methods = 32, .call_caches = 40, .variable_caches = 48},
     .code = {.frame_size = 64, .lines = 120, .line_count = 136, .line_index = 144,
              .local_names = 152, .catch_table = 160, .parent = 168, .caches = 184, .calls = 192,
              .local_count = 240, .cache_counts = 244, .cache_kinds = 1, .call_count = 248,
              .values_end = 280, .first_line_is_fixnum = true, .call_cache_holds_method = true,
              .pc_lags = true},
     .thread = {.scan_size = 360, .context = 40, .id = 88, .locals = 56, .values_end = 144,
                .machine_stack = 144, .fiber_block = 504},
     .space = {.flags = 16, .count = 440, .pages = 256, .page_size = 16 << 10, .page_flags = 12,
               .page_start = 32, .page_marks = 120, .malloc_limit = 0, .malloc_increase = 8,
               .old_malloc_increase = 568, .old_malloc_limit = 576, .time = 472, .last_major = 528,
               .old_objects = 552, .allocated = 24, .freed = 448, .zombies = 312, .heaps = 40,
               .heap_size = 160, .heap_count = 1, .heap_slots = 80, .heap_tomb_slots = 152}},

    {3, 2, .vm_scan_size = 9376, .has_shapes = true, .ractors = RACTORS_CRASH_HOOKS,
     .value = {VALUES_3, VALUES_FROM_3_2, .old_flags = 0x60, .singleton_flag = 0x1000,
               .shared_flag = 0x4000, .struct_length_mask = 0x6000, .has_transient_heap = true},
     .shape = SHAPES_3(32, 6, "ruby_current_vm_ptr"),
     .class = {CLASSES_FROM_3_2},
     .code = {CODE_FROM_3_2, .frame_size = 64, .values_end = 288, .call_cache_holds_method = true,
              .pc_lags = true},
     .thread = {.scan_size = 312, .context = 48, .native = 40, .id = 16, .locals = 56,
                .values_end = 152, .machine_stack = 152, .fiber_block = 512},
     .space = {.flags = 16, .count = 1280, .pages = 1096, .page_size = 64 << 10, .page_flags = 8,
               .page_start = 32, .page_marks = 272, .malloc_limit = 0, .malloc_increase = 8,
               .old_malloc_increase = 1392, .old_malloc_limit = 1400, .time = 1296,
               .last_major = 1352, .old_objects = 1376, .allocated = 24, .freed = 1288,
               .zombies = 1152, .heaps = 40, .heap_size = 200, .heap_count = 5, .heap_slots = 120,
               .heap_tomb_slots = 192}},

    {3, 3, .vm_scan_size = 9552, .has_shapes = true, .has_tuning_per_heap = true,
     .ractors = RACTORS_HIDE_EVENTS,
     .value = {VALUES_3, VALUES_FROM_3_2, .old_flags = 0x20, .singleton_flag = 0x1000,
               .shared_flag = 0x4000, .struct_length_mask = 0xfe000, .hash_is_embedded = true},
     .shape = SHAPES_3(40, 4, "rb_shape_tree_ptr"),
     .class = {CLASSES_FROM_3_2, .attached = 128, .path = 152},
     .code = {CODE_FROM_3_2, .frame_size = 56, .values_end = 288},
     .thread = {.scan_size = 440, .context = 48, .native = 40, .id = 24, .locals = 56,
                .values_end = 152, .machine_stack = 152, .fiber_block = 512},
     .space = {.flags = 16, .count = 1392, .pages = 1208, .page_size = 64 << 10, .page_flags = 12,
               .page_start = 32, .page_marks = 272, .malloc_limit = 0, .malloc_increase = 8,
               .old_malloc_increase = 1536, .old_malloc_limit = 1544, .time = 1400,
               .sweeping_time = 1424, .last_major = 1496, .old_objects = 1520, .zombies = 1264,
               .heaps = 32, .heap_size = 224, .heap_count = 5, .heap_slots = 144,
               .heap_tomb_slots = 216, .heap_allocated = 48, .heap_freed = 56}},

    {3, 4, .vm_scan_size = 9568, .has_shapes = true, .has_tuning_per_heap = true,
     .ractors = RACTORS_HIDE_EVENTS,
     .value = {VALUES_3, VALUES_FROM_3_2, .old_flags = 0x20, .singleton_flag = 0x2000,
               .shared_flag = 0x1000, .struct_length_mask = 0xfe000, .hash_is_embedded = true},
     .shape = SHAPES_3(40, 4, "rb_shape_tree_ptr"),
     .class = {CLASSES_FROM_3_2, .attached = 128, .path = 152},
     .code = {CODE_FROM_3_2, .frame_size = 56, .values_end = 296, .builtin_attributes = 260,
              .hides_rescue_frames = true},
     .thread = {.scan_size = 456, .context = 48, .native = 40, .id = 24, .locals = 56,
                .values_end = 144, .machine_stack = 144, .fiber_block = 496},
     .space = {.flags = 20, .count = 1008, .pages = 832, .pages_have_header = true,
               .page_size = 64 << 10, .page_flags = 12, .page_start = 40, .page_marks = 280,
               .malloc_limit = 0, .malloc_increase = 8, .old_malloc_increase = 1144,
               .old_malloc_limit = 1152, .time = 1016, .sweeping_time = 1040, .last_major = 1104,
               .old_objects = 1128, .heaps = 40, .heap_size = 144, .heap_count = 5,
               .heap_slots = 136, .heap_allocated = 32, .heap_freed = 40, .heap_zombies = 48}},

    {4, 0, .vm_scan_size = 9520, .has_shapes = true, .has_tuning_per_heap = true,
     .has_fields_objects = true, .has_boxes = true, .ractors = RACTORS_SHARE_HOOKS,
     .value = {VALUES_FROM_3_2, .old_flags = 0x20, .singleton_flag = 0x2000, .shared_flag = 0x1000,
               .struct_length_mask = 0xfe000, .hash_is_embedded = true, .data_is_flagged = true,
               .generic_ivars_variable = "generic_fields_tbl_", .tmpbuf_start = 8,
               .tmpbuf_count = 16, .imemo_types = {FIRST_IMEMOS, IMEMO_VARIABLE_CACHE,
               IMEMO_CALL_INFO, IMEMO_CALL_CACHE, IMEMO_CONSTANT_CACHE, IMEMO_FIELDS, IMEMO_UNKNOWN,
               IMEMO_UNKNOWN}},
     .shape = {.size = 40, .parent = 24, .field_count = 28, .capacity = 30, .type = 32,
               .id_mask = (1 << 19) - 1, .count_mask = UINT16_MAX, .table_flag = 1 << 27,
               .outside_flag = 0x10000, .variable = "rb_shape_tree"},
     .class = {.super = 32, .fields_object = 40, .methods = 48, .constants = 56,
               .callable_methods = 64, .call_caches = 72, .variable_caches = 80, .attached = 136,
               .includer = 136, .path = 152, .call_caches_are_inline = true},
     .code = {.frame_size = 56, .lines = 112, .line_count = 128, .line_index = 136,
              .local_names = 144, .catch_table = 160, .parent = 168, .caches = 184, .calls = 192,
              .local_count = 240, .cache_counts = 244, .cache_kinds = 4, .call_count = 260,
              .values_end = 304, .hides_rescue_frames = true, .hides_internal_frames = true},
     .thread = {.scan_size = 456, .context = 48, .native = 40, .id = 24, .locals = 72,
                .values_end = 160, .machine_stack = 176, .fiber_block = 528, .has_ports = true},
     .space = {.flags = 28, .count = 1048, .pages = 872, .pages_have_header = true,
               .page_size = 64 << 10, .page_flags = 12, .page_start = 40, .page_marks = 280,
               .malloc_limit = 16, .malloc_increase = 0, .old_malloc_increase = 8,
               .old_malloc_limit = 1192, .time = 1056, .sweeping_time = 1080, .last_major = 1152,
               .old_objects = 1176, .heaps = 40, .heap_size = 152, .heap_count = 5,
               .heap_slots = 144, .heap_allocated = 40, .heap_freed = 48, .heap_zombies = 56,
               .counts_in_batches = true}},
};
/* clang-format on */

const struct ruby_layout *ruby_layout_of(int major, int minor)
{
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        if (layouts[i].major == major && layouts[i].minor == minor)
            return &layouts[i];
    }
    return NULL;
}
