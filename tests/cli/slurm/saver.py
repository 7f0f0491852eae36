#!/usr/bin/env python3
"""Fills 64 MiB, and reads it back after a signal, once the file `resume` appears."""

import hashlib
import os
import signal
import time
from pathlib import Path

ENDS = {signal.SIGTERM, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, ENDS)
work = [os.urandom(1 << 20) for _ in range(64)]
digests = [hashlib.sha256(part).digest() for part in work]
Path("ready").touch()

signal.sigwait(ENDS)
Path("signalled").touch()
while not Path("resume").exists():
    time.sleep(0.02)
intact = digests == [hashlib.sha256(part).digest() for part in work]
Path("saved").write_text("intact\n" if intact else "damaged\n")
