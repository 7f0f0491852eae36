"""usage: strays.py PORT

Keeps 100 silent connections open to a loopback port, and sends HTTP or noise on 300 more. It
prints a line after each round of those 300, and goes on until it is killed.
"""
import random
import socket
import sys
import time

PREAMBLE = b"FARPAGE\n\2\0\0\0"
TLS_HELLO = PREAMBLE + b"\6" + bytes(35)
DATA_HELLO_START = PREAMBLE + b"\2\0\0\0" + b"\1" + bytes(7)
chance = random.Random(6)


def dial(message):
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    connection.sendall(message)
    return connection


def noise(index):
    if index % 2:
        return b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"
    start = chance.choice([b"", PREAMBLE, TLS_HELLO, DATA_HELLO_START])
    return start + chance.randbytes(chance.randrange(1, 2000))


silent = [dial(b"") for _ in range(100)]
while True:
    noisy = [dial(noise(index)) for index in range(300)]
    print("round", flush=True)
    time.sleep(0.5)
    for stray in noisy:
        stray.close()
