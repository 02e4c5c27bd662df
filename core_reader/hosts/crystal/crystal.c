#include "core_reader/hosts/crystal/crystal.h"

const struct host crystal_host = {
    .marker = CRYSTAL_MAIN,
    .is_dependency = crystal_is_dependency,
    .display_name = crystal_display_name,
    .list_fibers = crystal_list_fibers,
    .classes_create = crystal_classes_create,
    .classes_destroy = crystal_classes_destroy,
    .reference_name = crystal_reference_name,
    .print = crystal_print,
    .string_text = crystal_string_text,
};
