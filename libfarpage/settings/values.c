#include "settings/values.h"

#include "base/text.h"
#include "options/option.h"
#include "settings/descriptor_path.h"
#include "settings/settings.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int value_parse_servers(const char *text, void *servers, struct error *error)
{
    return address_list_parse(text, servers, error);
}

int value_finish_numa_node(void *target, struct error *error)
{
    const struct settings *settings = target;
    if (settings->servers.count > 0)
        return error_set(error, -EINVAL,
                         "this places the embedded store, which a job with servers does not use; "
                         "leave out this setting or --servers");

    const char *path = SHORT_TEXT("/sys/devices/system/node/node%d", settings->store_numa_node);
    if (access(path, F_OK) < 0)
        return error_set(error, -ENODEV,
                         "this machine has no such NUMA node; choose one that `lscpu` lists");
    return 0;
}

int value_parse_code(const char *text, void *code, struct error *error)
{
    char data[4];
    char parity[4];
    char excess;
    int copies = option_find_word(WORDS("none", "mirror"), text);
    if (copies >= 0) {
        *(struct code *)code = (struct code){1, (uint32_t)copies};
        return 0;
    }
    if (sscanf(text, " %3[0-9] + %3[0-9] %c", data, parity, &excess) != 2)
        return error_set(error, -EINVAL, "expected none, mirror or K+M such as 4+2");
    struct code given = {(uint32_t)strtoul(data, NULL, 10), (uint32_t)strtoul(parity, NULL, 10)};
    if (given.data < 1 || given.data > MAX_DATA_CHUNKS || given.parity > MAX_PARITY_CHUNKS ||
        (given.parity == 0 && given.data > 1))
        return error_set(error, -ERANGE, "K must be from 1 to %d and M from 1 to %d, as in 4+2",
                         MAX_DATA_CHUNKS, MAX_PARITY_CHUNKS);
    *(struct code *)code = given;
    return 0;
}

int value_finish_redundancy(void *target, struct error *error)
{
    const struct settings *settings = target;
    uint32_t width = settings->redundancy.data + settings->redundancy.parity;
    if (width > 1 && settings->servers.count < width)
        return error_set(error, -EINVAL,
                         "that needs %u servers, and --servers names %zu; add servers, or ask for "
                         "less redundancy",
                         width, settings->servers.count);
    return 0;
}

int value_finish_server_timeout(void *target, struct error *error)
{
    (void)error;
    struct settings *settings = target;
    settings->connect_timeout = settings->server_timeout;
    return 0;
}

int value_parse_job_name(const char *text, void *name, struct error *error)
{
    if (snprintf(name, MAX_JOB_NAME_BYTES + 1, "%s", text) > MAX_JOB_NAME_BYTES)
        return error_set(error, -ENAMETOOLONG, "too long; give at most %d bytes",
                         MAX_JOB_NAME_BYTES);
    return 0;
}

int path_make_absolute(const char *path, char absolute[PATH_MAX])
{
    char directory[PATH_MAX] = "";
    if (*path != '/' && !getcwd(directory, sizeof directory))
        return -errno;
    const char *separator = strlen(directory) > 1 ? "/" : "";
    int length = snprintf(absolute, PATH_MAX, "%s%s%s", directory, separator, path);
    return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int parse_input(const char *text, char path[PATH_MAX], struct error *error)
{
    int status = path_make_absolute(text, path);
    if (status < 0)
        return error_set(error, status, "cannot find it (%s); give its full path",
                         strerror(-status));
    return 0;
}

int value_parse_key_file(const char *text, void *target, struct error *error)
{
    struct settings *settings = target;
    settings->encrypt = true;
    return parse_input(text, settings->key_file, error);
}

int value_parse_spill_dir(const char *text, void *target, struct error *error)
{
    struct settings *settings = target;
    settings->spill = option_find_word(WORDS("none"), text) == 0 ? SPILL_NONE : SPILL_NAMED;
    return settings->spill == SPILL_NAMED ? parse_input(text, settings->spill_dir, error) : 0;
}

/* Opens nothing: a job that is then refused must leave the last job's file as it was. */
static int check_writable(const char path[PATH_MAX])
{
    struct stat file;
    if (stat(path, &file) == 0) {
        if (S_ISDIR(file.st_mode))
            return -EISDIR;
        return access(path, W_OK) < 0 ? -errno : 0;
    }
    if (errno != ENOENT || path[strlen(path) - 1] == '/')
        return -errno;

    char copy[PATH_MAX];
    memcpy(copy, path, sizeof copy);
    return access(dirname(copy), W_OK | X_OK) < 0 ? -errno : 0;
}

static int parse_output(const char *text, char path[PATH_MAX], struct error *error)
{
    int status = path_make_absolute(text, path);
    if (status == 0)
        status = check_writable(path);
    if (status < 0)
        return error_set(
            error, status,
            "cannot write there (%s); name a file in a directory that you may write to",
            strerror(-status));
    return 0;
}

int value_parse_stats(const char *text, void *path, struct error *error)
{
    return parse_output(strcmp(text, "-") == 0 ? "/dev/stdout" : text, path, error);
}

int value_parse_record(const char *text, void *path, struct error *error)
{
    /* `--record -- program` would otherwise leave a file named "--". */
    if (text[0] == '-' || descriptor_of_path(text) >= 0)
        return error_set(error, -EINVAL, "expected the name of a file, such as job.rec");
    return parse_output(text, path, error);
}
