#pragma once

/*
 * Runs a command as a child, passes signals on to it, and returns its status as a shell would:
 * 128+N for a signal, 126 or 127 if it could not be started.
 */
int supervise(char **command);
