#include "install_paths.h"

#include "attach/join/launch.h"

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
