#include "core_reader/ocaml/libraries.h"

#include "core_reader/model/frame.h"

/* Each name has a space on both sides. */
static const char STANDARD_MODULES[] =
    " Arg Array ArrayLabels Atomic Bigarray Bool Buffer Bytes BytesLabels Callback Char Complex"
    " Condition Digest Domain Dynarray Dynlink Effect Either Ephemeron Filename Float Format Fun Gc"
    " Hashtbl In_channel Int Int32 Int64 Lazy Lexing List ListLabels Map Marshal MoreLabels Mutex"
    " Nativeint Obj Oo Option Out_channel Parsing Printexc Printf Queue Random Result Scanf"
    " Semaphore Seq Set Stack Std_exit Stdlib Str String StringLabels Sys Thread Uchar Unix"
    " UnixLabels Weak ";

/* Each of these stands for a family too, as Lwt does for Lwt_unix. */
static const char LIBRARY_FAMILIES[] =
    " Angstrom Caqti Cmdliner Cohttp Cstruct Domainslib Eio Faraday Httpaf Lwt Mirage Sexplib"
    " Sexplib0 Yojson ";

/* The user's modules often start with words like these, so only the whole name counts. */
static const char LIBRARIES[] =
    " Async Async_kernel Async_rpc_kernel Async_unix Base Conduit Conduit_lwt Conduit_lwt_server"
    " Conduit_lwt_unix Core Core_kernel Core_unix Dream Dream_pure Fmt Fmt_tty H2 H2_lwt"
    " H2_lwt_unix Logs Logs_fmt Logs_lwt Re Ssl Tls Tls_eio Tls_lwt Uri ";

/* A report calls this for each stack, so it avoids printf and malloc. */
static bool has_word(const char *words, const char *word, size_t length)
{
    char spaced[32] = " "; /* room for the longest name in the lists */
    if (length + sizeof "  " > sizeof spaced)
        return false;
    memcpy(spaced + 1, word, length);
    spaced[1 + length] = ' ';
    return strstr(words, spaced);
}

static bool is_in_common_library(const char *name)
{
    size_t length = strcspn(name, ". ");
    const char *wrapped = g_strstr_len(name, (gssize)length, "__"); /* as in Base__List */
    return has_word(LIBRARIES, name, wrapped ? (size_t)(wrapped - name) : length) ||
           has_word(LIBRARY_FAMILIES, name, strcspn(name, ". _"));
}

bool ocaml_is_vendored(const char *file)
{
    return g_str_has_suffix(file, ".ml") &&
           (g_str_has_prefix(file, "vendor/") || g_str_has_prefix(file, "duniverse/"));
}

/* Those libraries keep their sources in folders such as src and lib, never at the top or in bin. */
bool ocaml_has_library_name(const char *function, const char *file)
{
    return g_str_has_suffix(file, ".ml") && strchr(file, '/') && !g_str_has_prefix(file, "bin/") &&
           is_in_common_library(function);
}

const char *ocaml_enclosing_function(const char *function)
{
    const char *dot = g_ascii_isupper(*function) ? strrchr(function, '.') : NULL;
    g_autofree char *outer = dot ? g_strndup(function, (size_t)(dot - function)) : NULL;
    const char *last = outer ? strrchr(outer, '.') : NULL;
    bool is_function = last && !g_ascii_isupper(last[1]); /* as opposed to a module */
    return is_function ? intern_text(outer) : NULL;
}

enum code_origin ocaml_origin_of(const char *name)
{
    const char *module = name + (g_str_has_prefix(name, "closure ") ? strlen("closure ") : 0);
    if (!g_ascii_isupper(*module))
        return ORIGIN_NONE;
    bool is_library = g_str_has_prefix(module, "Camlinternal") ||
                      has_word(STANDARD_MODULES, module, strcspn(module, ". ")) ||
                      is_in_common_library(module);
    return is_library ? ORIGIN_LIBRARY : ORIGIN_USER;
}
