#include "../../../cli/pool/progress.h"

#include "base/units.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>

/* Keepalive takes minutes to find a machine gone, so this makes up the server's reports. */
Test(drain_progress, a_job_that_is_cut_off_is_named_once_and_so_is_its_loss,
     .init = cr_redirect_stderr)
{
    struct wire_job job = {.name = "node1:5",
                           .title = "solver",
                           .held = 8 * MIB,
                           .silence = 20 * SECOND,
                           .presence = WIRE_VANISHED};
    struct admin_connection admin_connection = {.jobs = &job, .job_count = 1};
    struct progress progress = {0};
    for (int survey = 0; survey < 2; survey++) {
        progress_show(&progress, &admin_connection);
        progress_tell_losses(&progress, &admin_connection);
    }
    admin_connection.job_count = 0;
    progress_tell_losses(&progress, &admin_connection);
    progress_free(&progress);
    cr_assert_stderr_eq_str(
        "farpage: waiting for job node1:5 (solver), which holds 8 MiB and has been cut off for "
        "20 s: this lasts until it is back or the server's --grace ends\n"
        "farpage: job node1:5 (solver) has not come back: the 8 MiB that it held are discarded\n");
}
