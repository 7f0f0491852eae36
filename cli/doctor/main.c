/* farpage doctor: says whether a job would run here, and how to mend what is in its way. */

#include "checks.h"
#include "options/command.h"
#include "settings/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int refuse_operand(const char *text, void *target, struct error *error)
{
    (void)target;
    return error_set(error, -EINVAL,
                     "unexpected argument '%.200s': name servers as in `farpage doctor "
                     "--servers node7,node8`",
                     text);
}

static const struct option_spec options[] = {
    {"json", NULL, "Print the findings as JSON", .type = OPTION_SWITCH, .size = sizeof(bool)},
    {0},
};

static const struct command doctor = {
    .name = "farpage doctor",
    .synopsis = "[--json] [FLAG]...",
    .description =
        "Checks this machine, its disk, the settings and the servers as a job would use\n"
        "them, and gives a command for each problem. It changes nothing. It takes the\n"
        "flags and variables of `farpage run`, but by default waits only 2s for servers.",
    .epilogue = "The status is 1 if something would stop a job, 125 for an unknown argument or\n"
                "findings that cannot be printed, and otherwise 0.",
    .options = options,
    .exported = settings_table,
    .operand = refuse_operand,
};

static void examine(const char *const *inherited)
{
    static struct settings settings;
    check_settings(inherited, &settings);
    check_parts();
    check_userfaultfd();
    check_overcommit();
    check_memory_limit(&settings);
    check_numa();
    check_io_uring();
    bool has_disk = check_disk(&settings);
    bool has_rdma = check_rdma();
    check_lock_limit(has_rdma);

    struct pool_key key;
    bool has_key = settings.key_file[0] != '\0';
    if (has_key && !check_key(settings.key_file, &key))
        findings_add("pool", VERDICT_NOTE, "no server is checked without the key");
    else if (settings.servers.count == 0)
        findings_add("pool", VERDICT_NOTE, "no --servers, so far pages stay on this machine");
    else
        check_servers(&settings, has_key ? &key : NULL, has_rdma, has_disk);
    if (findings_count(VERDICT_FAILURE) == 0)
        check_job();
}

int main(int argc, char **argv)
{
    bool as_json = false;
    struct error error;
    const char *inherited[settings_count];
    for (size_t i = 0; i < settings_count; i++)
        inherited[i] = getenv(settings_table[i].variable);
    int status = command_parse(&doctor, argc, argv, &as_json, &error);
    if (status > 0 && address_list_capture_variable(&error) < 0)
        status = -EINVAL;
    if (status <= 0)
        return command_exit_status(status, &error);

    setvbuf(stdout, NULL, _IOLBF, 0);
    findings_begin(as_json);
    examine(inherited);
    status = findings_conclude();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "farpage: cannot print the findings: %s\n", strerror(errno));
        return EXIT_FARPAGE;
    }
    return status;
}
