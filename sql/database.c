#include "sql/database.h"

#include "core_reader/base/progress.h"
#include "core_reader/target/image.h"
#include "sql/embedded.h"
#include "sql/recording_state.h"
#include "sql/versions.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUSY_TIMEOUT_MS = 2000,
    STEPS_BETWEEN_POLLS = 100000, /* a few milliseconds of work */
    PAGES_BETWEEN_POLLS = 4096,
};

/* SQLite sorts in pieces of the cache's size. A small cache keeps its worker threads busy. */
#define BULK_SETTINGS                                                                              \
    "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"               \
    "PRAGMA cache_size = -4096; PRAGMA threads = 2"

/* The start of every SQLite file. Its numbers are big-endian. */
struct sqlite_header {
    char magic[16];
    uint16_t page_size;
    uint8_t write_version;
    uint8_t other_fields[49];
    uint32_t application_id;
};

static const char SQLITE_MAGIC[] = "SQLite format 3";
enum { WRITE_VERSION_WAL = 2 };

struct database {
    sqlite3 *connection;
    char *path; /* NULL in memory */
    bool writes_journal;
    enum recording_state recording_state;
    GHashTable *statements; /* by the address of their SQL */
};

static void finalize_statement(void *statement)
{
    sqlite3_finalize(statement);
}

static struct database *database_new(const char *path)
{
    struct database *database = g_new0(struct database, 1);
    database->path = g_strdup(path);
    database->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize_statement);
    return database;
}

static int should_stop(G_GNUC_UNUSED void *context)
{
    return !succeeded(progress_report(NULL, 0, 0));
}

static struct error *open_connection(struct database *database, const char *name, int flags)
{
    flags |= SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(name, &database->connection, flags, NULL) != SQLITE_OK)
        return database_error(database);
    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    sqlite3_progress_handler(database->connection, STEPS_BETWEEN_POLLS, should_stop, NULL);
    return NULL;
}

/* SQLite gives a meaning to names such as ":memory:" and "file:x", but none to "./file:x". */
static struct error *open_for_writing(struct database *database)
{
    g_autofree char *name =
        g_strconcat(g_path_is_absolute(database->path) ? "" : "./", database->path, NULL);
    return open_connection(database, name, SQLITE_OPEN_READWRITE);
}

struct error *database_create_temporary(struct database **database)
{
    CLEANUP(database) struct database *created = database_new(NULL);
    TRY(open_connection(created, "", SQLITE_OPEN_READWRITE));
    TRY(statement_run_script(created, BULK_SETTINGS));
    TRY(schema_upgrade(created));
    *database = g_steal_pointer(&created);
    return NULL;
}

struct error *database_open_bulk(const char *path, const char *name, struct database **database)
{
    CLEANUP(database) struct database *opened = database_new(path);
    TRY(open_for_writing(opened));
    g_free(opened->path);
    opened->path = g_strdup(name);
    TRY(statement_run_script(opened, BULK_SETTINGS));
    TRY(schema_upgrade(opened));
    *database = g_steal_pointer(&opened);
    return NULL;
}

static struct error *start_file(struct database *database)
{
    TRY(open_for_writing(database));
    /* Waiting for the disk would let the ring wrap. A killed writer loses no data without fsync. */
    TRY(statement_run_script(database, "PRAGMA synchronous = OFF"));
    /* A journal file would come and go in the recorded program's directory, and a build tool such
     * as dune fails if a file vanishes while it reads that directory. */
    TRY(statement_run_script(database, "PRAGMA journal_mode = MEMORY"));
    /* Lets --max-size shrink the file. */
    TRY(statement_run_script(database, "PRAGMA auto_vacuum = INCREMENTAL"));
    /* The schema is written before WAL mode, so that the file's header identifies it at once. */
    TRY(schema_upgrade(database));
    TRY(recording_state_write(database, RECORDING_UNFINISHED));
    TRY(statement_run_script(database, "PRAGMA journal_mode = WAL"));
    database->writes_journal = true;
    return NULL;
}

struct error *database_create(const char *path, struct database **database, int *lock)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        return error_new("cannot create %s: %s.", path, g_strerror(errno));
    recording_state_lock(descriptor);

    CLEANUP(database) struct database *created = database_new(path);
    struct error *error = start_file(created);
    if (error) {
        unlink(path);
        close(descriptor);
        return error;
    }
    *database = g_steal_pointer(&created);
    *lock = descriptor;
    return NULL;
}

struct error *database_begin_write(struct database *database, int wait_ms, bool *has_lock)
{
    sqlite3_busy_timeout(database->connection, wait_ms);
    int result = sqlite3_exec(database->connection, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    *has_lock = result == SQLITE_OK;
    struct error *error = *has_lock || result == SQLITE_BUSY ? NULL : database_error(database);
    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    return error;
}

void database_close_for_fork(struct database *database)
{
    /* Keep the -wal file: without one, readers assume that the database no longer changes. */
    sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){true});
    database->writes_journal = false;
    database_destroy(database);
}

struct error *database_reopen(const char *path, struct database **database)
{
    CLEANUP(database) struct database *opened = database_new(path);
    TRY(open_for_writing(opened));
    /* The query takes the lock that shows the file to be in use. A large transaction leaves a large
     * journal, which the limit cuts back. */
    TRY(statement_run_script(opened, "PRAGMA synchronous = OFF; PRAGMA journal_size_limit = 0;"
                                     "SELECT 1 FROM processes LIMIT 1"));
    opened->writes_journal = true;
    *database = g_steal_pointer(&opened);
    return NULL;
}

/* Call this before SQLite opens the file: closing a descriptor drops all of this process's POSIX
 * locks on the file. If the file is short, the rest of the header stays zero. */
static struct error *inspect_file(const char *path, struct sqlite_header *header,
                                  struct file_use *use)
{
    int descriptor = -1;
    TRY(open_regular_file(path, &descriptor));
    struct error *error = NULL;
    if (read(descriptor, header, sizeof *header) < 0)
        error = error_new("cannot read %s: %s.", path, g_strerror(errno));
    use->is_in_wal_mode = header->write_version == WRITE_VERSION_WAL;
    recording_state_find_locks(descriptor, use);
    close(descriptor);
    return error;
}

static enum database_format header_format(const struct sqlite_header *header)
{
    if (memcmp(header->magic, SQLITE_MAGIC, sizeof header->magic) != 0)
        return FORMAT_OTHER;
    return GUINT32_FROM_BE(header->application_id) == APPLICATION_ID ? FORMAT_GCWHY : FORMAT_SQLITE;
}

struct error *database_identify(const char *path, enum database_format *format)
{
    struct sqlite_header header = {0};
    TRY(inspect_file(path, &header, &(struct file_use){0}));
    *format = header_format(&header);
    return NULL;
}

/* `parameters` are those of an SQLite URI. */
static struct error *open_read_only(struct database *database, const char *absolute,
                                    const char *parameters)
{
    g_autofree char *escaped = g_uri_escape_string(absolute, "/", false);
    g_autofree char *uri = g_strdup_printf("file:%s?%s", escaped, parameters);
    TRY(open_connection(database, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI));
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_DEFENSIVE, true, NULL);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, false, NULL);
    return statement_run_script(database, "PRAGMA cell_size_check = ON");
}

/* SQLite indexes a journal in the -shm file, which it cannot make on a read-only or full disk. A
 * connection in exclusive mode keeps that index in memory. A read-only file cannot be locked for
 * that mode, so the connection uses no locks, which is safe only while nobody else has the file. */
static struct error *reopen_without_shm(struct database *database, const char *absolute)
{
    sqlite3_close(g_steal_pointer(&database->connection));
    TRY(open_read_only(database, absolute, "vfs=unix-none"));
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true, NULL);
    return statement_run_script(database, "PRAGMA locking_mode = EXCLUSIVE");
}

static struct error *open_for_reading(struct database *database, const struct file_use *use)
{
    g_autofree char *absolute = realpath(database->path, NULL);
    if (!absolute)
        return error_new("cannot open %s: %s.", database->path, g_strerror(errno));

    /* For a WAL database without its -wal file, SQLite would create that file, which fails in a
     * read-only directory. Such a database has no writer, so it needs no locks. */
    g_autofree char *journal = g_strconcat(absolute, "-wal", NULL);
    if (use->is_in_wal_mode && access(journal, F_OK) != 0)
        return open_read_only(database, absolute, "immutable=1");

    TRY(open_read_only(database, absolute, "immutable=0"));
    if (use->is_in_wal_mode && !use->has_any_lock &&
        !succeeded(statement_run_script(database, "PRAGMA user_version")))
        return reopen_without_shm(database, absolute);
    return NULL;
}

static struct error *damaged(const struct database *database, const char *how)
{
    return error_advise(error_new("%s is damaged: %s.", database->path, how),
                        "Copy it again, with its -wal file if it has one, or export it anew.");
}

/* Without this check, a missing table would look like a mistake in a report's query. */
static struct error *check_tables_exist(struct database *database, const char *script)
{
    g_autoptr(GRegex) regex =
        g_regex_new("^CREATE (?:TABLE|VIEW) (\\w+)", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, script, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        int64_t count = 0;
        TRY(statement_integer(database, "SELECT count(*) FROM sqlite_schema WHERE name = ?",
                              VALUES(value_text(name)), &count));
        g_autofree char *how = count ? NULL : g_strconcat("it lacks the table ", name, NULL);
        if (how)
            return damaged(database, how);
    }
    return NULL;
}

struct error *database_open(const char *path, struct database **database)
{
    struct sqlite_header header = {0};
    struct file_use use = {0};
    TRY(inspect_file(path, &header, &use));
    if (header_format(&header) != FORMAT_GCWHY)
        return error_advise(error_new("%s is not a gcwhy database.", path),
                            "Make one with `gcwhy record` or `gcwhy export`.");

    CLEANUP(database) struct database *opened = database_new(path);
    TRY(open_for_reading(opened, &use));
    int64_t version = 0;
    TRY(statement_integer(opened, "PRAGMA user_version", NO_VALUES, &version));
    if (version < OLDEST_SCHEMA_VERSION || version > SCHEMA_VERSION)
        return error_advise(
            error_new("%s has database version %ld, and this gcwhy reads up to version %d.", path,
                      version, SCHEMA_VERSION),
            "Read it with the release that wrote it, or a later one.");
    TRY(check_tables_exist(opened, sql_schema));
    if (version >= 2)
        TRY(check_tables_exist(opened, sql_schema_2));
    TRY(check_tables_exist(opened, sql_views));
    TRY(recording_state_read(opened, &use, &opened->recording_state));
    *database = g_steal_pointer(&opened);
    return NULL;
}

enum recording_state database_recording_state(const struct database *database)
{
    return database->recording_state;
}

void database_destroy(struct database *database)
{
    g_hash_table_unref(database->statements);
    /* An open reader makes this fail. The -wal file then stays, and no data is lost. */
    if (database->writes_journal)
        sqlite3_exec(database->connection, "PRAGMA wal_checkpoint; PRAGMA journal_mode = MEMORY",
                     NULL, NULL, NULL);
    sqlite3_close(database->connection);
    g_free(database->path);
    g_free(database);
}

static struct error *copy_pages(struct database *from, struct database *to)
{
    sqlite3_backup *backup = sqlite3_backup_init(to->connection, "main", from->connection, "main");
    if (!backup)
        return database_error(to);
    struct error *error = NULL;
    int result = SQLITE_OK;
    while (!error && (result = sqlite3_backup_step(backup, PAGES_BETWEEN_POLLS)) == SQLITE_OK) {
        int pages = sqlite3_backup_pagecount(backup);
        error =
            progress_report("Copying the database",
                            (uint64_t)(pages - sqlite3_backup_remaining(backup)), (uint64_t)pages);
    }
    sqlite3_backup_finish(backup);
    TRY(error);
    return result == SQLITE_DONE ? NULL : error_new("%s.", sqlite3_errstr(result));
}

struct error *database_copy(struct database *database, const char *path)
{
    CLEANUP(database) struct database *copy = database_new(path);
    TRY(open_for_writing(copy));
    TRY(statement_run_script(copy, BULK_SETTINGS));
    TRY(copy_pages(database, copy));
    /* The copy of a recording in progress is in WAL mode, as SQLite learns on its next read. */
    TRY(statement_run_script(copy, "SELECT 1 FROM processes; PRAGMA journal_mode = DELETE"));
    if (database->recording_state == RECORDING_FINISHED)
        return NULL;
    return recording_state_write(copy, database->recording_state);
}

struct error *database_clone(struct database *database, struct database **clone)
{
    CLEANUP(database) struct database *copy = database_new(NULL);
    TRY(open_connection(copy, ":memory:", SQLITE_OPEN_READWRITE));
    TRY(copy_pages(database, copy));
    *clone = g_steal_pointer(&copy);
    return NULL;
}

sqlite3 *database_connection(struct database *database)
{
    return database->connection;
}

struct error *database_error(struct database *database)
{
    int code = sqlite3_errcode(database->connection);
    if (database->path && (code == SQLITE_CORRUPT || code == SQLITE_NOTADB))
        return damaged(database, sqlite3_errmsg(database->connection));
    struct error *error = error_new("%s.", sqlite3_errmsg(database->connection));
    if (database->path)
        error_context(error, "%s", database->path);
    if (code == SQLITE_FULL)
        error_advise(error, "Make room, or put the output and TMPDIR on another disk.");
    if (code == SQLITE_BUSY)
        error_advise(error, "End the transaction that another program has open on it.");
    return error;
}

struct error *database_cached_statement(struct database *database, const char *sql,
                                        sqlite3_stmt **statement)
{
    *statement = g_hash_table_lookup(database->statements, sql);
    if (*statement)
        return NULL;
    if (sqlite3_prepare_v3(database->connection, sql, -1, SQLITE_PREPARE_PERSISTENT, statement,
                           NULL) != SQLITE_OK)
        return database_error(database);
    g_hash_table_insert(database->statements, (void *)sql, *statement);
    return NULL;
}
