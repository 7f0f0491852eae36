/*
 * usage: stand-in-job SERVER leaves|dawdles|too-few-servers|no-room
 *
 * Borrows two slabs, prints "ready", and then takes that drainability towards a drain until it is
 * killed. One that dawdles says that it can leave, and does not.
 */
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "net/session/link.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT (60 * SECOND)
#define POLL_EVERY (50 * MILLISECOND)

static int hold_slabs(struct link *link, enum wire_drainability drainability, bool leaves,
                      struct error *error)
{
    struct slab slabs[2];
    size_t held = 0;
    int status = 0;
    while (status == 0 && held < COUNT_OF(slabs))
        status = link_borrow_slab(link, &slabs[held++], error);
    if (status == 0)
        puts("ready");
    fflush(stdout);
    for (; status == 0; clock_sleep(POLL_EVERY)) {
        status = link_poll(link, drainability, error);
        if (status == 0 && held > 0 && leaves && link_server_usage(link).health != WIRE_HEALTH_UP)
            status = link_return_slab(link, &slabs[--held], error);
    }
    return status;
}

static int run(const char *server, const char *word, struct error *error)
{
    static const char *const words[] = {[WIRE_CAN_LEAVE] = "leaves",
                                        [WIRE_TOO_FEW_SERVERS] = "too-few-servers",
                                        [WIRE_NO_ROOM] = "no-room"};
    bool dawdles = strcmp(word, "dawdles") == 0;
    size_t drainability = WIRE_CAN_LEAVE;
    while (!dawdles && drainability < COUNT_OF(words) && strcmp(word, words[drainability]) != 0)
        drainability++;
    if (drainability == COUNT_OF(words))
        return error_set(error, -EINVAL, "unknown stance '%s'", word);

    struct address address;
    struct link *link = NULL;
    int status = address_parse(server, &address, error);
    if (status == 0)
        status = link_open(&address, &(struct credentials){.job_name = "stand-in"}, TIMEOUT, &link,
                           error);
    if (status < 0)
        return status;
    status = hold_slabs(link, (enum wire_drainability)drainability,
                        drainability == WIRE_CAN_LEAVE && !dawdles, error);
    link_close(link);
    return status;
}

int main(int argc, char **argv)
{
    struct error error = {"expected a server and a stance"};
    if (argc == 3)
        run(argv[1], argv[2], &error);
    log_line(LOG_ERROR, "%s", error.text);
    return EXIT_FAILURE;
}
