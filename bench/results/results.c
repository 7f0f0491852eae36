#include "results.h"

#include "base/log.h"
#include "base/stop.h"
#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    SCHEMA_VERSION = 1,
    MAX_PLOTS = 8,
};

static int cannot_write(const char *path, struct error *error)
{
    return error_set(error, -errno, "cannot write '%s': %s", path, strerror(errno));
}

/* Leaves the path as it was, so that a failed benchmark costs no earlier results. */
static int check_writable(const char *path, struct error *error)
{
    if (!path)
        return 0;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0) {
        close(file);
        unlink(path);
        return 0;
    }
    struct stat status;
    if (errno != EEXIST || stat(path, &status) != 0 || access(path, W_OK) != 0)
        return cannot_write(path, error);
    errno = EISDIR;
    return S_ISDIR(status.st_mode) ? cannot_write(path, error) : 0;
}

static json_t *describe_machine(void)
{
    struct utsname system;
    uname(&system);
    return json_pack("{sosI}", "kernel", json_text(system.release), "cores",
                     (json_int_t)settings_count_cpus());
}

/* Refuses a path that cannot be written now, before the measuring. */
static int open_results(struct results *results, const char *benchmark, struct error *error)
{
    results->settings = json_object();
    results->rows = json_array();
    results->root = json_pack("{sisssssososo}", "schema_version", SCHEMA_VERSION, "benchmark",
                              benchmark, "version", FARPAGE_VERSION, "machine", describe_machine(),
                              "settings", results->settings, "results", results->rows);
    if (!results->root)
        return out_of_memory(error);
    if (results->label)
        json_set_text(results->settings, "label", results->label);
    int status = check_writable(results->json_path, error);
    return status < 0 ? status : check_writable(results->svg_path, error);
}

json_t *results_row(const struct results *results, size_t index, const char *name)
{
    if (index == json_array_size(results->rows))
        json_array_append_new(results->rows, json_pack("{ss}", "name", name));
    return json_array_get(results->rows, index);
}

void results_tell(const struct results *results, uint64_t repeat, const char *name,
                  const char *finding)
{
    log_line(LOG_INFO, "[%" PRIu64 "/%" PRIu64 "] %s: %s", repeat, results->repeats, name, finding);
}

static void print_members(FILE *out, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const json_t *value = json_object_iter_value(at);
        fprintf(out, "%s%s: ", ftell(out) > 0 ? "; " : "", json_object_iter_key(at));
        if (json_is_string(value))
            fputs(json_string_value(value), out);
        else
            json_dumpf(value, out, JSON_ENCODE_ANY);
    }
}

/* The settings and the machine in one line, which the caller frees. */
static char *describe_conditions(const struct results *results)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    print_members(out, results->settings);
    print_members(out, json_object_get(results->root, "machine"));
    fclose(out);
    return text;
}

static int finish_file(FILE *file, const char *path, struct error *error)
{
    bool failed = ferror(file);
    return fclose(file) != 0 || failed ? cannot_write(path, error) : 0;
}

static int write_json(const struct results *results, struct error *error)
{
    FILE *file = fopen(results->json_path, "we");
    if (!file)
        return cannot_write(results->json_path, error);
    json_print(file, json_incref(results->root), 9);
    return finish_file(file, results->json_path, error);
}

/* The caller frees its points. */
static struct panel make_panel(const json_t *rows, const struct column *column)
{
    struct panel panel = {column->plot, .kind = column->style & CURVE ? PANEL_CURVE : PANEL_BARS};
    panel.points = must_have(calloc(json_array_size(rows), sizeof *panel.points));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        struct spread spread;
        if (figure_get(row, column->key, &spread))
            panel.points[panel.count++] =
                (struct panel_point){json_string_value(json_object_get(row, "name")), spread,
                                     figure_decimals(spread.median)};
    }
    return panel;
}

static int write_svg(const struct results *results, const struct benchmark *benchmark,
                     const char *conditions, struct error *error)
{
    FILE *file = fopen(results->svg_path, "we");
    if (!file)
        return cannot_write(results->svg_path, error);
    struct panel panels[MAX_PLOTS];
    size_t count = 0;
    for (const struct table *table = benchmark->tables; table->heading; table++)
        for (const struct column *column = table->columns; column->key; column++)
            if (column->plot && count < MAX_PLOTS)
                panels[count++] = make_panel(results->rows, column);
    document_write(file, benchmark->title, conditions, panels, count);
    while (count > 0)
        free(panels[--count].points);
    return finish_file(file, results->svg_path, error);
}

static int publish(const struct results *results, const struct benchmark *benchmark,
                   struct error *error)
{
    char *conditions = describe_conditions(results);
    if (!conditions)
        return out_of_memory(error);
    printf("%s\n%s\n", benchmark->title, conditions);
    for (const struct table *table = benchmark->tables; table->heading; table++)
        columns_print(results->rows, table);
    int status = fflush(stdout) == 0 ? 0 : cannot_write("/dev/stdout", error);
    if (status == 0 && results->json_path)
        status = write_json(results, error);
    if (status == 0 && results->svg_path)
        status = write_svg(results, benchmark, conditions, error);
    free(conditions);
    return status;
}

int benchmark_run(const struct benchmark *benchmark, int argc, char **argv)
{
    struct error error;
    struct results *results = must_have(calloc(1, benchmark->plan_bytes));
    int status = command_parse(&benchmark->command, argc, argv, results, &error);
    if (status > 0) {
        results->program = (const char *const *)argv + status;
        status = open_results(results, argv[0], &error);
        if (status >= 0)
            status = benchmark->measure(results, &error);
        if (status >= 0)
            status = publish(results, benchmark, &error);
    }
    json_decref(results->root);
    free(results);
    return command_exit_status(status, &error);
}
