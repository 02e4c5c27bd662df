/* Finds gcwhy's own files from where libgcwhy.so lies, so that an installation can be moved. */
#pragma once

#include "core_reader/base/error.h"
#include "inspector/recorder/options.h"

#define RECORDER_FILE "lib/gcwhy/" RECORDER_NAME
#define LATE_RECORDER_FILE "lib/gcwhy/libgcwhy-recorder-late.so"

/* The absolute path of a file under the installation's prefix. The caller frees it. */
struct error *installation_find(const char *relative_path, char **path);
