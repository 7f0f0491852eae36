#include "ops/systemd.h"

#include "base/log.h"

#include <string.h>

#if HAVE_SYSTEMD
#include <systemd/sd-daemon.h>

static void notify(const char *state)
{
    int status = sd_notify(0, state);
    if (status < 0)
        log_line(LOG_WARN, "cannot send %s to systemd (%s); correct NOTIFY_SOCKET, or unset it",
                 state, strerror(-status));
}
#else
static void notify(const char *state)
{
    if (getenv("NOTIFY_SOCKET"))
        log_line(LOG_WARN,
                 "cannot send %s to systemd; install libsystemd, and build farpage with "
                 "-Dsystemd=enabled",
                 state);
}
#endif

void readiness_announce(void)
{
    notify("READY=1");
}

void readiness_withdraw(void)
{
    notify("STOPPING=1");
}
