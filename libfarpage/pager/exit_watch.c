#include "pager/exit_watch.h"

const struct exit_watch *_Atomic exit_watch;
