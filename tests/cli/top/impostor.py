#!/usr/bin/env python3
"""usage: impostor.py short|huge|mute|stranger [COUNT]

Listens as COUNT pagers of its own process id would, and answers badly or never.
A stranger is mute, and another user.
"""

import contextlib
import os
import signal
import socket
import sys

behaviour = sys.argv[1]
if behaviour == "stranger":
    os.setuid(60002)
listeners = []
for index in range(int(sys.argv[2]) if len(sys.argv) > 2 else 1):
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(f"\0farpage-top-{os.getpid()}-{index:016x}")
    listener.listen()
    listeners.append(listener)
print("ready", flush=True)

while behaviour in ("short", "huge"):
    with listener.accept()[0] as caller, contextlib.suppress(BrokenPipeError):
        caller.send(b"\1\0\0\0" + b"\33" * (100_000 if behaviour == "huge" else 10))
signal.pause()
