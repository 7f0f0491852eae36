/* Criterion never frees its copy of CRITERION_OUTPUTS, which names the report of the cases. */
#include <sanitizer/lsan_interface.h>

__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:criterion_handle_args\n";
}
