#pragma once

/* Raises a soft resource limit to the hard one. Only for a process that is farpage's own. */
void limit_raise(int resource);
