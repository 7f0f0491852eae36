#include "next.h"

#include <dlfcn.h>

static struct core_functions functions;
static _Atomic bool is_resolved;

/* At the start, because signal handlers call these hooks. */
__attribute__((constructor)) static void resolve(void)
{
#define RESOLVE(name) functions.name = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);
    CORE_FUNCTIONS(RESOLVE)
    is_resolved = true;
}

const struct core_functions *core_next(void)
{
    if (!is_resolved)
        resolve();
    return &functions;
}
