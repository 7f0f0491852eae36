/* The program that `farpage report` runs. */

#include "base/log.h"
#include "formats.h"
#include "options/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct request {
    const char *path;
    const char *page;
    bool json;
};

static int add_path(const char *path, void *target, struct error *error)
{
    struct request *request = target;
    if (request->path)
        return error_set(error, -EINVAL,
                         "'%.200s' is one file too many: name one recording, and give a page as "
                         "--html FILE",
                         path);
    request->path = path;
    return 0;
}

static const struct option_spec options[] = {
    {"html", "FILE", "Also write a page with plots, which needs no other file", .type = OPTION_TEXT,
     INTO(request, page)},
    {"json", NULL, "Print JSON in place of the summary", .type = OPTION_SWITCH,
     INTO(request, json)},
    {0},
};

static const struct command command = {
    .name = "farpage report",
    .synopsis = "[FLAG]... FILE",
    .description =
        "Summarises what `farpage run --record FILE` kept of a job, predicts its slowdown\n"
        "at larger budgets, and says whether far memory suits it.",
    .epilogue = "The status is 0 on success, 1 if the report cannot be written, and 125 for a bad\n"
                "argument or a file that is not a sound recording.",
    .options = options,
    .operand = add_path,
};

static bool is_same_file(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int check_request(const struct request *request, struct error *error)
{
    if (!request->path)
        return error_set(error, -EINVAL,
                         "no recording is named: give the FILE of `farpage run --record FILE`");
    if (request->page && *request->page == '-')
        return error_set(error, -EINVAL, "--html '%.200s': expected a file, such as report.html",
                         request->page);
    if (request->page && is_same_file(request->page, request->path))
        return error_set(error, -EINVAL,
                         "--html '%.200s' is the recording itself: give the page another name",
                         request->page);
    return 0;
}

/* Returns `status`, or else the first failure to write. */
static int finish(FILE *out, int status)
{
    bool failed = ferror(out);
    failed |= fclose(out) != 0;
    return status == 0 && failed ? -errno : status;
}

static int save_page(const char *path, const struct summary *summary, struct error *error)
{
    FILE *out = fopen(path, "we");
    int status = out ? finish(out, page_write(out, summary)) : -errno;
    return status < 0 ? error_set(error, status,
                                  "cannot write the page '%.200s' (%s): give --html another place",
                                  path, strerror(-status))
                      : 0;
}

static int print_summary(bool json, const struct summary *summary, struct error *error)
{
    int status = 0;
    if (json)
        status = json_write(stdout, summary);
    else
        text_write(stdout, summary);
    status = finish(stdout, status);
    return status < 0 ? error_set(error, status, "cannot print the summary: %s", strerror(-status))
                      : 0;
}

int main(int argc, char **argv)
{
    struct request request = {0};
    struct recording recording;
    struct error error;
    int status = command_parse(&command, argc, argv, &request, &error);
    if (status <= 0)
        return command_exit_status(status, &error);
    status = check_request(&request, &error);
    if (status < 0 || recording_read(request.path, &recording, &error) < 0)
        return command_exit_status(-EINVAL, &error);

    struct curve curve;
    forecast_curve(&recording, &curve);
    struct summary summary;
    summary_make(&summary, &recording, &curve);
    /* The page comes first, since a reader such as `head` may end this process. */
    if (request.page)
        status = save_page(request.page, &summary, &error);
    if (status == 0)
        status = print_summary(request.json, &summary, &error);
    recording_free(&recording);
    if (status < 0)
        log_line(LOG_ERROR, "%s", error.text);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
