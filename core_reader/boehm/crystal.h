/* The names of Crystal's files and functions. See struct source_conventions. */
#pragma once

#include <stdbool.h>

#define CRYSTAL_PROJECT_FILE "^(/.+)/src/.*\\.cr$"

/* Crystal's standard library, and the shards in a project's lib folder. */
bool crystal_is_dependency(const char *file);

/* Turns "*Shop::render<Int32>:String" into "Shop::render". */
const char *crystal_display_name(const char *function);
