#include "inspector/process/launch.h"

#include "inspector/process/installation.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DEFAULT_SEARCH_PATH "/bin:/usr/bin" /* execvp's */
#define WITHOUT_RECORDER                                                                           \
    "Without the recorder, `gcwhy stats -p PID` and `gcwhy heap -p PID` still work."

/* The entry goes last, since some preloaded libraries must be first. */
static void append_to_list(char ***environment, const char *variable, const char *entry)
{
    const char *list = g_environ_getenv(*environment, variable);
    g_auto(GStrv) entries = g_strsplit(list ? list : "", ":", 0);
    if (g_strv_contains((const char *const *)entries, entry))
        return;
    g_autofree char *longer = list && *list ? g_strconcat(list, ":", entry, NULL) : g_strdup(entry);
    *environment = g_environ_setenv(*environment, variable, longer, true);
}

struct error *launch_add_recorder(char ***environment)
{
    g_autofree char *recorder = NULL;
    TRY(installation_find(RECORDER_FILE, &recorder));
    append_to_list(environment, "ASAN_OPTIONS", ASAN_OPTION);
    if (!strpbrk(recorder, ": ")) {
        append_to_list(environment, "LD_PRELOAD", recorder);
        return NULL;
    }
    /* Neither list has a way to quote, but a space separates only in LD_PRELOAD. */
    if (strpbrk(recorder, ":;"))
        return error_advise(error_new("the dynamic linker cannot load %s, since it splits paths at "
                                      "colons and semicolons.",
                                      recorder),
                            "Move gcwhy to a directory without them.");
    g_autofree char *folder = g_path_get_dirname(recorder);
    g_autofree char *name = g_path_get_basename(recorder);
    append_to_list(environment, "LD_LIBRARY_PATH", folder);
    append_to_list(environment, "LD_PRELOAD", name);
    return NULL;
}

struct error *launch_failure(const char *program, int reason)
{
    struct error *error = error_new("cannot run %s: %s.", program, g_strerror(reason));
    if (reason == ENOENT && g_file_test(program, G_FILE_TEST_EXISTS))
        return error_advise(error, "The file exists, so its interpreter is missing: check its #! "
                                   "line, or run `file` on it.");
    return error;
}

static bool is_runnable(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) && eaccess(path, X_OK) == 0;
}

/* What execvp would run; failing that, the first file that it would pass over; or NULL. */
static char *search_path(const char *name)
{
    const char *list = g_getenv("PATH");
    g_auto(GStrv) folders = g_strsplit(!list ? DEFAULT_SEARCH_PATH : *list ? list : ".", ":", 0);
    g_autofree char *passed_over = NULL;
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(**folder ? *folder : ".", name, NULL);
        if (is_runnable(path))
            return g_steal_pointer(&path);
        if (!passed_over && g_file_test(path, G_FILE_TEST_IS_REGULAR))
            passed_over = g_steal_pointer(&path);
    }
    return g_steal_pointer(&passed_over);
}

static struct error *not_in_path(const char *name)
{
    struct error *error = error_new("cannot run %s: it is not found in PATH.", name);
    if (g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return error_advise(error, "For the file in this directory, write ./%s.", name);
    return error_advise(error, "Check the name, or give the program's path.");
}

/* The dynamic linker ignores our LD_PRELOAD in a program that gains privileges. */
static struct error *check_privileges(const char *path, const struct stat *status)
{
    struct statvfs volume;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
        (statvfs(path, &volume) == 0 && volume.f_flag & ST_NOSUID))
        return NULL;
    const char *privilege = NULL;
    if (status->st_mode & S_ISUID && status->st_uid != getuid())
        privilege = "is set-user-ID";
    else if (status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != getgid())
        privilege = "is set-group-ID";
    else if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        privilege = "has file capabilities";
    if (!privilege)
        return NULL;
    return error_advise(
        error_new("%s %s, so the dynamic linker will not load the recorder into it.", path,
                  privilege),
        "Run a plain copy of it, or start gcwhy with the privileges that it would gain.");
}

/* The path of the program's dynamic linker, or NULL. The caller frees it. */
static char *find_interpreter(Elf *elf)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type != PT_INTERP)
            continue;
        Elf_Data *path = elf_getdata_rawchunk(elf, header.p_offset, header.p_filesz, ELF_T_BYTE);
        return path ? g_strndup(path->d_buf, path->d_size) : NULL;
    }
    return NULL;
}

static struct error *check_elf(const char *path, Elf *elf, const struct stat *status)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return NULL; /* a script: the kernel ignores its set-id bits */
    if (arch_of_elf(header.e_ident[EI_CLASS], header.e_machine) != HOST_ARCH)
        return error_advise(
            error_new("%s is for another architecture than " SUPPORTED_ARCHITECTURES ".", path),
            "Build it for " SUPPORTED_ARCHITECTURES ", the only one that gcwhy records.");
    g_autofree char *interpreter = find_interpreter(elf);
    if (!interpreter)
        return error_advise(
            error_new("%s is statically linked, so the recorder cannot be loaded into it.", path),
            "Link it dynamically. " WITHOUT_RECORDER);
    return check_privileges(path, status);
}

static struct error *check_content(const char *path, const struct stat *status)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) /* it may be run, but not read */
        return check_privileges(path, status);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    struct error *error = check_elf(path, elf, status);
    elf_end(elf);
    close(descriptor);
    return error;
}

char *launch_find_program(const char *name)
{
    return strchr(name, '/') ? g_strdup(name) : search_path(name);
}

char *launch_find_interpreter(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    char *interpreter = find_interpreter(elf);
    elf_end(elf);
    close(descriptor);
    return interpreter;
}

struct error *launch_check(const char *program)
{
    g_autofree char *path = launch_find_program(program);
    if (!path)
        return not_in_path(program);
    struct stat status;
    if (stat(path, &status) != 0)
        return error_advise(launch_failure(path, errno), "Check the program's path.");
    if (S_ISDIR(status.st_mode))
        return error_advise(error_new("cannot run %s: it is a directory.", path),
                            "Give the program's own path.");
    if (!is_runnable(path))
        return error_advise(error_new("cannot run %s: it is not executable.", path),
                            "Check its mode, and that its file system is not mounted noexec.");
    return check_content(path, &status);
}

struct error *launch_exec(char *const command[])
{
    g_auto(GStrv) environment = g_get_environ();
    TRY(launch_check(command[0]));
    TRY(launch_add_recorder(&environment));
    execvpe(command[0], command, environment);
    return launch_failure(command[0], errno);
}
