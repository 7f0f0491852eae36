#pragma once

/* Each takes its own name as argv[0], and returns the status to exit with. */
int keygen_command(int argc, char **argv);
int outside_command(int argc, char **argv);
int run_command(int argc, char **argv);
