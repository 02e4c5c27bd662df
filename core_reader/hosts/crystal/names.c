/* The names of Crystal's files and functions. */
#include "core_reader/base/intern.h"
#include "core_reader/hosts/crystal/crystal.h"

/* A method's symbol, such as "*Array(String)@Array(T)#push<String>:Array(String)", or a proc's,
 * such as "~proc2Proc(Nil)@src/shop.cr:30". */
static const char SYMBOL[] =
    "(?(DEFINE)(?<arguments>\\((?:[^()]|(?&arguments))*+\\))"
    "(?<type>[A-Z]\\w*+(?&arguments)?(?:::[A-Z]\\w*+(?&arguments)?)*))"
    "^(?:\\*(?:(?<receiver>(?&type))\\+?(?<metaclass>\\.class|:Module)?"
    "(?:@(?&type)\\+?)?" /* the type that defines the method, if the receiver inherits it */
    "(?<separator>::|#))?"
    "(?<method>[a-z_\\x80-\\xff][\\w\\x80-\\xff]*[?!=]?|[-+*/%&|^~!=<>?\\[\\]]+)"
    "(?=[<']|:(?!:)|$)" /* its arguments and its result follow */
    "(?:.*?(?<!:):(?<result>(?&type))$)?"
    "|~proc\\d*Proc(?&arguments)(?:@(?:.*/)?(?<place>[^/]+:\\d+))?$)";

bool crystal_is_dependency(const char *file)
{
    return g_str_has_suffix(file, ".cr") &&
           g_regex_match_simple("/(share|lib|opt|Cellar)/crystal/|(^|(?<!^/var)/)lib/[^/]+/src/",
                                file, G_REGEX_RAW, 0);
}

static bool match_symbol(const char *symbol, GMatchInfo **match)
{
    static GRegex *regex;
    if (*symbol != '*' && *symbol != '~')
        return false;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(SYMBOL, G_REGEX_RAW, 0, NULL));
    return g_regex_match(regex, symbol, 0, match);
}

/* Empty if the symbol has no such part. */
static const char *part(const GMatchInfo *match, const char *name)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return intern_text(text ?: "");
}

const char *crystal_display_name(const char *function)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!match_symbol(function, &match))
        return NULL;
    const char *separator = part(match, "separator");
    if (*separator == ':' || *part(match, "metaclass"))
        separator = ".";
    const char *place = part(match, "place"); /* lld cuts a symbol off at its @ */
    g_autofree char *name =
        *function == '~'
            ? g_strconcat("proc", *place ? " at " : "", place, NULL)
            : g_strconcat(part(match, "receiver"), separator, part(match, "method"), NULL);
    return intern_text(name);
}

const char *crystal_constructed_class(const char *symbol)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!strstr(symbol, "::new") || !match_symbol(symbol, &match) ||
        !g_str_equal(part(match, "method"), "new"))
        return NULL;
    /* The receiver of `Array.new(3, 0)` is Array(T), and only the result is Array(Int32). */
    const char *receiver = part(match, "receiver");
    const char *result = part(match, "result");
    size_t length = strcspn(receiver, "(");
    return length && strcspn(result, "(") == length && strncmp(receiver, result, length) == 0
               ? result
               : NULL;
}
