/* Makes each struct source_type from the declarations that reader/declarations.ml prints. */
#pragma once

#include "core_reader/ocaml/source_types.h"

#include <jansson.h>

struct instances;

struct instances *instances_create(json_t *declarations);
void instances_destroy(struct instances *table);

/* A field of a module, from its name and type in JSON. */
struct source_field instances_field(struct instances *table, const json_t *field);

/* Types are numbered from 0 as they are made. */
uint32_t source_type_number(const struct source_type *type);

/* The type of the value that stands for one of an unboxed type, or the type itself. */
const struct source_type *source_type_unboxed(const struct source_type *type);

/* The type of a field of a block that matches `type`; NULL if it is unknown or holds no value. */
const struct source_type *source_type_of_field(const struct source_type *type,
                                               const struct source_constructor *constructor,
                                               unsigned tag, uint64_t field);
