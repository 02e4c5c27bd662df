/* A closure's type, such as "closure M.Sub.f m.ml:3 #2", has shorter forms that users type and that
 * older databases have. The caller frees the lists with g_strfreev. */
#pragma once

/* M.A.B.f without its inner scopes: M.A.f and M.f. An operator also loses its parentheses. */
char **function_shorter_names(const char *function);

/* A name that ends in a closure's type, without the number, the location or inner scopes. The
 * closest forms come first. Empty for any other name. */
char **closure_shorter_names(const char *name);
