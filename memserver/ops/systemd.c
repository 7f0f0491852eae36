#include "ops/systemd.h"

#include "base/log.h"

#include <stdlib.h>
#include <string.h>

#if HAVE_SYSTEMD
#include <systemd/sd-daemon.h>

void systemd_notify(const char *state)
{
    int status = sd_notify(0, state);
    if (status < 0)
        log_line(LOG_WARN, "cannot send %s to systemd (%s); correct NOTIFY_SOCKET, or unset it",
                 state, strerror(-status));
}
#else
void systemd_notify(const char *state)
{
    if (getenv("NOTIFY_SOCKET"))
        log_line(LOG_WARN,
                 "cannot send %s to systemd; install libsystemd, and build farpage with "
                 "-Dsystemd=enabled",
                 state);
}
#endif
