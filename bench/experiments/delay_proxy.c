/* usage: delay-proxy PORT MICROSECONDS. Prints the port that leads to PORT, and serves it. */

#include "../process/delay_proxy.h"
#include "../process/child.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/units.h"

#include <errno.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct error error;
    uint64_t number = 0;
    uint64_t delay;
    pid_t proxy = error_set(&error, -EINVAL, "usage: delay-proxy PORT MICROSECONDS");
    if (argc == 3 && count_parse(argv[1], 1, UINT16_MAX, &number, &error) == 0 &&
        count_parse(argv[2], 0, SECOND / MICROSECOND, &delay, &error) == 0) {
        uint16_t port = (uint16_t)number;
        proxy = delay_proxy_start(&port, delay * MICROSECOND, &error);
        number = port;
    }
    if (proxy < 0) {
        log_line(LOG_ERROR, "%s", error.text);
        return EXIT_FARPAGE;
    }
    printf("listening on 127.0.0.1:%u\n", (unsigned)number);
    fflush(stdout);
    return child_wait(proxy);
}
