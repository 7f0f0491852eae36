#include "install_paths.h"

#include "attach/join/launch.h"
#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

int install_paths_locate(const char *relative, const char *name, char path[PATH_MAX],
                         struct error *error)
{
    int status = launch_locate("/proc/self/exe", relative, name, path);
    return status < 0 ? error_set(error, status,
                                  "cannot find %s beside this command or in %s from it: install "
                                  "farpage whole, and mount /proc",
                                  name, relative)
                      : 0;
}

int parts_become(int argc, char **argv)
{
    (void)argc;
    char path[PATH_MAX];
    struct error error;
    if (install_paths_locate(PAGER_FROM_BINDIR, SHORT_TEXT("farpage-%s", argv[0]), path, &error) ==
        0) {
        argv[0] = path;
        execv(path, argv);
        error_set(&error, -errno, "cannot run '%s' (%s): install farpage again", path,
                  strerror(errno));
    }
    log_line(LOG_ERROR, "%s", error.text);
    return EXIT_FARPAGE;
}
