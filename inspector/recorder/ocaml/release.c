/* Finds the version string of the OCaml that built the program. */
#include "inspector/recorder/ocaml/install.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

#include <link.h>

struct bytes {
    const char *start, *end;
};

static int widen_to_segment(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct bytes *bytes = data;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        const char *start = (const char *)(module->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && (size_t)(bytes->start - start) < segment->p_filesz) {
            *bytes = (struct bytes){start, start + segment->p_filesz};
            return 1;
        }
    }
    return 0;
}

bool is_newer_release(void)
{
    struct bytes bytes = {host_symbol(ocaml.is_native ? SYS_DATA_BEGIN : RUNTIME_CONSTANT)};
    if (ocaml.is_native)
        bytes.end = host_symbol(SYS_DATA_END);
    else if (bytes.start)
        dl_iterate_phdr(widen_to_segment, &bytes);
    return bytes.start && bytes.start < bytes.end &&
           ocaml_names_newer_release(bytes.start, (size_t)(bytes.end - bytes.start),
                                     ocaml.is_native);
}
