"""One block is made while the job fits, and another is shrunk while it is being paged."""

import ctypes
import hashlib
import os
import re

MIB = 1 << 20


def filled(size):
    block = bytearray(size)
    for start in range(0, size, MIB):
        block[start : start + MIB] = os.urandom(MIB)
    return block


def flags_of(block):
    address = ctypes.addressof(ctypes.c_char.from_buffer(block))
    with open("/proc/self/smaps") as smaps:
        pattern = r"^([0-9a-f]+)-([0-9a-f]+) .*?^VmFlags:(.*?)$"
        for start, end, flags in re.findall(
            pattern, smaps.read(), re.MULTILINE | re.DOTALL
        ):
            if int(start, 16) <= address < int(end, 16):
                return flags.split()
    raise LookupError(address)


early = filled(16 * MIB)
early_digest = hashlib.md5(early).digest()
late = filled(128 * MIB)
late_digest = hashlib.md5(memoryview(late)[: 56 * MIB]).digest()
del late[56 * MIB :]

assert "hg" not in flags_of(early)
assert "hg" not in flags_of(late)
assert hashlib.md5(early).digest() == early_digest
assert hashlib.md5(late).digest() == late_digest
