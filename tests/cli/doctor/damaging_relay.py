"""usage: damaging_relay.py PORT

Prints a loopback port that leads to PORT, and spoils the first page that comes back through it.
"""

import contextlib
import socket
import sys
import threading

# Greetings and replies have zeros in every few words, and a random page has no such run.
ZEROS = bytes(4)
PAGE_PART = 512


def pass_on(source, sink, may_damage):
    with contextlib.suppress(OSError):
        while data := bytearray(source.recv(65536)):
            if may_damage and len(data) >= PAGE_PART and ZEROS not in data[-PAGE_PART:]:
                data[-PAGE_PART // 2] ^= 1
                may_damage = False
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while True:
    client, _ = listener.accept()
    server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    threading.Thread(target=pass_on, args=(client, server, False)).start()
    threading.Thread(target=pass_on, args=(server, client, True)).start()
