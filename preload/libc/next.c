#include "next.h"

#include "contract/raw.h"

#include <dlfcn.h>

struct next_functions next_functions;
_Atomic bool next_is_resolved;

static void *library_of(void *function)
{
    Dl_info info;
    return dladdr(function, &info) ? info.dli_fbase : NULL;
}

/* Since glibc 2.34 a dlsym() that succeeds does not allocate. */
void next_resolve(void)
{
#define RESOLVE_NEXT(name) next_functions.name = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);
    NEXT_FUNCTIONS(RESOLVE_NEXT)
    next_functions.malloc_is_glibcs = library_of((void *)next_functions.malloc) ==
                                      library_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
    next_functions.first_break = (uintptr_t)raw_syscall(SYS_brk, 0);
    atomic_store_explicit(&next_is_resolved, true, memory_order_release);
}

/* Signal handlers call hooks too, and may not call dlsym(). */
__attribute__((constructor)) static void resolve_at_start(void)
{
    next();
}
