/* Tells the application's frames from those of its dependencies, by their stored paths. This is
 * decided when reporting, so that --app can change it for an existing database. */
#pragma once

#include "sql/statement.h"

/* Registers these SQL functions. `directories` holds the values of --app, and may be NULL.
 *
 *   frame_origin(function, file)    'application' or 'dependency'
 *   frame_name(function, file)      the function, or its template if the name was generated
 *   has_application_code(stack_id)  whether the view frame_origins has such a frame in the stack
 *   application_directory(file)     the top directory of an application's file, or NULL */
struct error *origins_register(struct database *database, const GPtrArray *directories);
