#!/usr/bin/env python3
"""usage: terminal.py [type TEXT | expect REGEX]...

Drives an interactive bash on a new terminal, and prints all that the terminal showed.
"""

import os
import pty
import re
import select
import signal
import sys

PATIENCE_SECONDS = 60


def expect(terminal, pattern, unmatched):
    """Returns what the terminal has shown after the match."""
    while not (match := re.search(pattern, unmatched)):
        if not select.select([terminal], [], [], PATIENCE_SECONDS)[0]:
            sys.exit(f"the terminal never showed {pattern!r} in {unmatched!r}")
        shown = os.read(terminal, 4096).decode(errors="replace")
        print(shown, end="", flush=True)
        unmatched += shown
    return unmatched[match.end() :]


def main(steps):
    shell, terminal = pty.fork()
    if shell == 0:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.environ.update(PS1="ready> ", TERM="dumb", HISTFILE="/dev/null")
        os.execvp("bash", ["bash", "--norc", "--noediting", "-i"])

    unmatched = expect(terminal, "ready> ", "")
    for action, text in zip(steps[::2], steps[1::2], strict=True):
        if action == "type":
            os.write(terminal, text.encode())
        else:
            unmatched = expect(terminal, text, unmatched)
    os.close(terminal)
    os.waitpid(shell, 0)


if __name__ == "__main__":
    main(sys.argv[1:])
