/* Interned strings: equal strings share one copy, which is never freed. */
#pragma once

/* A copy that is never freed. Equal strings get one pointer. For the main thread only. */
const char *intern_bytes(const char *bytes);

/* Interns text from a target, with what is not UTF-8 replaced. NULL stays NULL. */
const char *intern_text(const char *bytes);
