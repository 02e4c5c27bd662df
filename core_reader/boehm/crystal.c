#include "core_reader/boehm/crystal.h"

#include "core_reader/model/frame.h"

/* A method's symbol, such as "*Array(String)@Array(T)#push<String>:Array(String)". */
static const char METHOD_SYMBOL[] =
    "^\\*(?:[^@]*@)?"                                      /* the receiver's type, if it inherits */
    "((?:[A-Z]\\w*(\\((?:[^()]|(?2))*+\\))?\\+?(?:::|#))*" /* the type that has the method */
    "(?:[\\w\\x80-\\xff]+[?!=]?|[-+*/%&|^~!=<>?\\[\\]]+))" /* its name, or an operator */
    "(?=[<']|:(?!:)|$)";                                   /* its arguments and its result follow */

bool crystal_is_dependency(const char *file)
{
    return g_str_has_suffix(file, ".cr") &&
           g_regex_match_simple("/(share|lib|opt|Cellar)/crystal/|(^|(?<!^/var)/)lib/[^/]+/src/",
                                file, G_REGEX_RAW, 0);
}

const char *crystal_display_name(const char *function)
{
    static GRegex *method_symbol;
    if (*function != '*')
        return NULL;
    if (g_once_init_enter(&method_symbol))
        g_once_init_leave(&method_symbol, g_regex_new(METHOD_SYMBOL, G_REGEX_RAW, 0, NULL));
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(method_symbol, function, 0, &match))
        return NULL;
    g_autofree char *name = g_match_info_fetch(match, 1);
    return intern_text(name);
}
