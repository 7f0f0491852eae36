#include "commands.h"
#include "files.h"

#include "../../cli/slurm/allocation.h"
#include "../../cli/slurm/spawn.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

/* Stands in for scontrol, which prints the file "step", "job" or "node". Nothing is run. */
char *spawn_and_capture(const char *const *command)
{
    const char *const *subject = command + (command[1][0] == '-' ? 3 : 2);
    assert(strcmp(subject[0], "job") != 0 || is_number(subject[1]));
    struct input content;
    return files_find(subject[0], &content) ? input_text(content) : NULL;
}

static void check_allocation(const struct allocation *allocation)
{
    assert(allocation->count >= 1 && allocation->count <= MAX_SERVERS);
    assert(files_hold("job", "JobState=", "RUNNING"));
    for (size_t i = 0; i < allocation->count; i++) {
        const struct node *node = &allocation->nodes[i];
        assert(!strpbrk(node->name, " \n") && !strpbrk(node->address, " \n"));
        assert(!node->address[0] || files_hold("node", " NodeAddr=", node->address));
    }
}

/* The lines of the file "environ" are Slurm's variables. */
void try_allocation(void)
{
    static struct allocation allocation;
    struct input content;
    if (!files_find("environ", &content))
        return;
    char *text = input_text(content);
    char *rest = text;
    char *variables[8] = {NULL};
    for (size_t i = 0; rest && i + 1 < COUNT_OF(variables); i++)
        variables[i] = strsep(&rest, "\n");

    char **inherited = environ;
    struct error error = {""};
    environ = variables;
    int status = allocation_survey(&allocation, &error);
    environ = inherited;
    assert(status == 0 || error.text[0]);
    if (status == 0)
        check_allocation(&allocation);
    free(text);
}
