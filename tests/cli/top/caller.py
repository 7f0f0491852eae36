#!/usr/bin/env python3
"""usage: caller.py NAME once [UID]    Prints the answer of the socket NAME, in hexadecimal.
       caller.py NAME rudely        Calls until nobody listens, and reads nothing.
"""

import collections
import contextlib
import os
import socket
import sys


def call():
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect("\0" + sys.argv[1])
    return connection


if sys.argv[2] == "once":
    if len(sys.argv) > 3:
        os.setuid(int(sys.argv[3]))
    print(call().recv(1 << 20).hex())
else:
    held = collections.deque([call()], maxlen=100)
    print("calling", flush=True)
    with contextlib.suppress(ConnectionError):
        while True:
            held.append(call())
            call().close()
