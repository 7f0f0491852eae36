/* usage: set-quota DEVICE UID MIB */

#include "base/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/quota.h>

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: set-quota DEVICE UID MIB\n", stderr);
        return EXIT_FAILURE;
    }
    int user = (int)strtol(argv[2], NULL, 10);
    struct dqblk quota = {.dqb_bhardlimit = strtoull(argv[3], NULL, 10) * MIB / QIF_DQBLKSIZE,
                          .dqb_valid = QIF_BLIMITS};
    if (quotactl((int)QCMD((unsigned)Q_SETQUOTA, USRQUOTA), argv[1], user, (char *)&quota) == 0)
        return EXIT_SUCCESS;
    perror("set-quota");
    return EXIT_FAILURE;
}
