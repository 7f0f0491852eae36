#include "keygen.h"

#include "base/log.h"
#include "net/wire/pool_key.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_help(void)
{
    puts("usage: farpage keygen FILE\n\n"
         "Writes a new random key to FILE, which only you can read. FILE must not exist.\n"
         "Give a copy to each server and job of the pool, with --key-file.\n\n"
         "The status is 0 on success, and 125 if nothing was written.");
}

static int run(int argc, char **argv, struct error *error)
{
    static const struct option flags[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int flag = getopt_long(argc, argv, ":h", flags, NULL);
    if (flag == 'h') {
        print_help();
        return 0;
    }
    if (flag >= 0)
        return error_set(error, -EINVAL, "keygen takes no flags: see `farpage keygen --help`");
    if (argc - optind != 1 || strcmp(argv[optind], "-") == 0)
        return error_set(error, -EINVAL, "name one new file, as in `farpage keygen pool.key`");
    /* A limit on file sizes is then a failure like any other. */
    signal(SIGXFSZ, SIG_IGN);
    return pool_key_generate(argv[optind], error);
}

int keygen_command(int argc, char **argv)
{
    struct error error;
    if (run(argc, argv, &error) == 0)
        return EXIT_SUCCESS;
    log_line(LOG_ERROR, "%s", error.text);
    return EXIT_FARPAGE;
}
