/* Recognises gems, launchers and templates by their names. See struct source_conventions. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define RUBY_PROJECT_FILE                                                                          \
    "^(/.+)/(?:app/(?:controllers|helpers|jobs|models|views)/|config[/.].*r[bu]$"                  \
    "|(?<!^/var/)lib/.*\\.rb$)"

bool ruby_is_dependency(const char *file);
bool ruby_is_launcher(const char *function, const char *file);
const char *ruby_template_name(const char *function, const char *file);
const char *ruby_enclosing_function(const char *function);
void ruby_add_action_frame(GArray *frames);
