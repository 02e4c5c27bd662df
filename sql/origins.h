/* Decides again, when reporting, which stored frames are the application's. That lets --app and
 * --skip change the sites of an existing database, and improves those of an older release. */
#pragma once

#include "sql/statement.h"

/* Registers these SQL functions. `directories` holds the values of --app, and may be NULL.
 *
 *   frame_origin(function, file, is_library)  'application', 'dependency' or 'library'
 *   frame_stable_name(function, file)         the name that is the same in every process
 *   frame_name(function, file)                the stable name, as reports display it
 *   has_application_code(stack_id)            whether the view frame_origins has such a frame in it
 *   application_directory(function, file)     the top directory of an application's file, or NULL
 */
struct error *origins_register(struct database *database, const GPtrArray *directories);
