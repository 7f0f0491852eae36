#pragma once

/* Starts Slurm's commands, without the variables that the user has set for steps of their own. */

/* Runs a command to its end. The caller frees its output, which is NULL if it failed. */
char *spawn_and_capture(const char *const *command);

/*
 * Starts a command outside this process's tree and session, because Slurm and terminals signal all
 * that they find there, and a signalled srun kills its step. Returns a pidfd.
 */
int spawn_detached(const char *const *command, int input, int output);
