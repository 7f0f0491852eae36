#pragma once

/* `farpage run`. `argv[0]` is the word "run". Returns the status to exit with. */
int run_command(int argc, char **argv);
