#include "tests/fuzz/harness.h"

const char *input_file(const uint8_t *bytes, size_t size)
{
    static const char path[] = "input";
    if (!g_file_set_contents_full(path, (const char *)bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE,
                                  0600, NULL))
        g_error("cannot write the input");
    return path;
}

void require(struct error *error)
{
    if (error)
        g_error("%s", error->cause);
}
