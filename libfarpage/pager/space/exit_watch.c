#include "pager/space/exit_watch.h"

const struct exit_watch *_Atomic exit_watch;
