#include "inspector/recorder/boehm/api.h"

#include "inspector/recorder/arch/frame_rules.h"
#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/base/loader.h"
#include "inspector/recorder/boehm/symbols.h"
#include "inspector/recorder/recorder.h"

#include <stdio.h>

struct libgc libgc;

#define FUNCTION(name) #name, offsetof(struct libgc, name)

static const struct function {
    const char *name;
    size_t offset;
    bool is_optional;
} FUNCTIONS[] = {
    {FUNCTION(GC_get_version)},
    {FUNCTION(GC_get_gc_no)},
    {FUNCTION(GC_get_heap_size)},
    {FUNCTION(GC_get_free_bytes)},
    {FUNCTION(GC_get_total_bytes)},
    {FUNCTION(GC_is_init_called)},
    {FUNCTION(GC_is_incremental_mode)},
    {FUNCTION(GC_base)},
    {FUNCTION(GC_size)},
    {FUNCTION(GC_is_marked)},
    {FUNCTION(GC_set_on_collection_event)},
    {FUNCTION(GC_get_on_collection_event)},
    {FUNCTION(GC_set_start_callback)},
    {FUNCTION(GC_get_start_callback)},
    {FUNCTION(GC_disable)},
    {FUNCTION(GC_enable_incremental)},
    {FUNCTION(GC_init)},
    {FUNCTION(GC_gcollect)},
    {FUNCTION(GC_try_to_collect)},
    {FUNCTION(GC_collect_a_little)},
    {FUNCTION(GC_register_has_static_roots_callback), .is_optional = true},
    {FUNCTION(GC_get_prof_stats), .is_optional = true},
    {FUNCTION(GC_get_prof_stats_unsafe), .is_optional = true},
    {FUNCTION(GC_get_time_limit_tv), .is_optional = true},
    {FUNCTION(GC_set_time_limit_tv), .is_optional = true},
    {FUNCTION(GC_start_incremental_collection), .is_optional = true},
    {NULL},
};

static void **member_for(const struct function *function)
{
    return (void **)((char *)&libgc + function->offset);
}

static void take_symbol(const char *name, void *at)
{
    for (const struct function *function = FUNCTIONS; function->name; function++) {
        if (strcmp(function->name, name) == 0)
            *member_for(function) = at;
    }
    for (size_t i = 0; i < BOEHM_SETTING_COUNT; i++) {
        if (strcmp(BOEHM_SETTINGS[i].symbol, name) == 0)
            libgc.setting_symbols[i] = at;
    }
}

/* RTLD_DEFAULT may return the executable's PLT stub, which leads to our own wrapper. RTLD_NEXT
 * avoids that, but in a library loaded by dlopen it searches only that library's dependencies. */
static void *search_scope(void)
{
    if (!host_is_late)
        return RTLD_NEXT;
    for (const struct link_map *module = loader.executable; module; module = module->l_next) {
        if (is_libgc_file(module->l_name))
            return loader_scope_of(module->l_name);
    }
    return RTLD_DEFAULT;
}

void *libgc_shared_symbol(const char *name)
{
    return loader_symbol(search_scope(), name);
}

/* A variable that the executable uses has been moved there by a copy relocation. */
static bool find_shared(void)
{
    struct dl_find_object module;
    void *scope = search_scope();
    void *inside = loader_symbol(scope, "GC_init");
    if (!inside || loader.find_object(inside, &module) != 0)
        return false;
    for (const struct function *function = FUNCTIONS; function->name; function++)
        *member_for(function) = loader_symbol(scope, function->name);
    for (size_t i = 0; i < BOEHM_SETTING_COUNT; i++) {
        const struct boehm_setting *setting = &BOEHM_SETTINGS[i];
        const void *in_executable =
            setting->access == BY_VARIABLE ? libgc.setting_symbols[i] : NULL;
        libgc.setting_symbols[i] = in_executable ?: loader_symbol(scope, setting->symbol);
    }
    return is_libgc_file(module.dlfo_link_map->l_name);
}

static const char *first_missing(void)
{
    for (const struct function *function = FUNCTIONS; function->name; function++) {
        if (!function->is_optional && !*member_for(function))
            return function->name;
    }
    return NULL;
}

bool libgc_find(void)
{
    char reason[256];
    /* A program calls the copy in its executable, even if a library brings a shared one along. */
    executable_symbols_visit("GC_", take_symbol);
    libgc.is_in_executable = libgc.GC_init && libgc.GC_gcollect;
    bool is_shared = !libgc.is_in_executable && find_shared();
    if (!libgc.GC_init || !libgc.GC_gcollect)
        return false;
    unsigned version = libgc.GC_get_version ? libgc.GC_get_version() : 0;
    snprintf(libgc.version, sizeof libgc.version, "%u.%u.%u", version >> 16,
             (uint8_t)(version >> 8), (uint8_t)version);
    libgc.unsupported_options = boehm_unsupported_options(version, is_shared);
    if (version && !boehm_is_supported(version))
        snprintf(reason, sizeof reason, "it has libgc %s, and gcwhy records only %s", libgc.version,
                 BOEHM_SUPPORTED_VERSIONS);
    else if (first_missing())
        snprintf(reason, sizeof reason,
                 "its libgc has no %s; link all of it, or the shared library", first_missing());
    else
        return true;
    host_refuse(reason);
    return false;
}

void *libgc_operand(const void *function, enum operation operation)
{
    enum { MAX_SIZE = 64 };
    uintptr_t start = (uintptr_t)function;
    struct instruction next = {.end = start};
    struct code_walk walk = {HOST_ARCH};
    while (
        next.end < start + MAX_SIZE && next.operation != OP_RETURN &&
        arch_decode_next(&walk, (const uint8_t *)next.end, LONGEST_INSTRUCTION, next.end, &next)) {
        /* A tail call is a jump to another function. */
        if (next.target && is_direct(&next, operation) &&
            (operation != OP_JUMP || function_around((const void *)next.target) != function))
            return (void *)next.target;
    }
    return NULL;
}

uint64_t boehm_host_collection_count(void)
{
    return libgc.GC_get_gc_no();
}

int64_t boehm_host_bytes_in_use(void)
{
    return (int64_t)(libgc.GC_get_heap_size() - libgc.GC_get_free_bytes());
}

size_t boehm_host_bytes_allocated(void)
{
    return libgc.GC_get_total_bytes();
}

bool boehm_host_is_incremental(void)
{
    return libgc.GC_is_incremental_mode();
}

const char *boehm_host_option_warning(void)
{
    if (recorder_options.wants_no_gc)
        return NO_GC_WAS_UNDONE;
    if (!recorder_options.max_pause_ns || libgc.unsupported_options.max_pause)
        return NULL;
    if (!libgc.GC_is_incremental_mode())
        return "libgc could not start its incremental mode, so --max-pause did not hold.";
    if (libgc.GC_get_time_limit_tv().ms != (uint64_t)recorder_options.max_pause_ns / NS_PER_MS)
        return "the program set a time limit of its own, so --max-pause did not hold.";
    return NULL;
}
