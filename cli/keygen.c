#include "commands.h"

#include "net/wire/pool_key.h"
#include "options/command.h"

#include <signal.h>
#include <string.h>

static int refuse_files(struct error *error)
{
    return error_set(error, -EINVAL, "name one new file, as in `farpage keygen pool.key`");
}

static int take_path(const char *text, void *target, struct error *error)
{
    const char **path = target;
    if (*path || strcmp(text, "-") == 0)
        return refuse_files(error);
    *path = text;
    return 0;
}

static const struct command keygen = {
    .name = "farpage keygen",
    .synopsis = "FILE",
    .description =
        "Writes a new random key to FILE, which only you can read. FILE must not exist.\n"
        "Give a copy to each server and job of the pool, with --key-file.",
    .epilogue = "The status is 0 on success, and 125 if nothing was written.",
    .operand = take_path,
};

int keygen_command(int argc, char **argv)
{
    const char *path = NULL;
    struct error error;
    int status = command_parse(&keygen, argc, argv, &path, &error);
    /* A limit on file sizes is then a failure like any other. */
    signal(SIGXFSZ, SIG_IGN);
    if (status > 0)
        status = path ? pool_key_generate(path, &error) : refuse_files(&error);
    return command_exit_status(status, &error);
}
