#include "core_reader/ocaml/libraries.h"

/* Each name has a space on both sides. */
static const char STANDARD_MODULES[] =
    " Arg Array ArrayLabels Atomic Bigarray Bool Buffer Bytes BytesLabels Callback Char Complex"
    " Condition Digest Domain Dynarray Dynlink Effect Either Ephemeron Filename Float Format Fun Gc"
    " Hashtbl In_channel Int Int32 Int64 Lazy Lexing List ListLabels Map Marshal MoreLabels Mutex"
    " Nativeint Obj Oo Option Out_channel Parsing Printexc Printf Queue Random Result Scanf"
    " Semaphore Seq Set Stack Std_exit Stdlib Str String StringLabels Sys Thread Uchar Unix"
    " UnixLabels Weak ";

/* Each of these stands for a family too, as Lwt does for Lwt_unix. */
static const char LIBRARIES[] =
    " Angstrom Async Base Caqti Cmdliner Cohttp Conduit Core Cstruct Domainslib Dream Eio Faraday"
    " Fmt H2 Httpaf Logs Lwt Mirage Re Sexplib Sexplib0 Ssl Tls Uri Yojson ";

static bool has_word(const char *words, const char *word, size_t length)
{
    g_autofree char *spaced = g_strdup_printf(" %.*s ", (int)length, word);
    return strstr(words, spaced);
}

bool ocaml_is_in_common_library(const char *name)
{
    return has_word(LIBRARIES, name, strcspn(name, ". _"));
}

enum code_origin ocaml_origin_of(const char *name)
{
    const char *module = name + (g_str_has_prefix(name, "closure ") ? strlen("closure ") : 0);
    if (!g_ascii_isupper(*module))
        return ORIGIN_NONE;
    bool is_library = g_str_has_prefix(module, "Camlinternal") ||
                      has_word(STANDARD_MODULES, module, strcspn(module, ". ")) ||
                      ocaml_is_in_common_library(module);
    return is_library ? ORIGIN_LIBRARY : ORIGIN_USER;
}
