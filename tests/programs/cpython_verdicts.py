"""Runs one module of CPython's test suite beside a ballast, and lists each test's verdict."""

import importlib
import random
import sys
import unittest
import zlib
from pathlib import Path

BALLAST_BYTES = 20 << 20


class Verdicts(unittest.TextTestResult):
    """Goes over the ballast now and then, which pushes the interpreter's own heap out."""

    ballast = random.Random(5).randbytes(BALLAST_BYTES)
    checksum = zlib.crc32(ballast)

    def startTestRun(self):
        self.passed = []

    def startTest(self, test):
        super().startTest(test)
        if self.testsRun % 8 == 1 and zlib.crc32(self.ballast) != self.checksum:
            sys.exit("the ballast has changed")

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed.append((test, None))


if __name__ == "__main__":
    module = importlib.import_module(f"test.{sys.argv[1]}")
    tests = unittest.defaultTestLoader.loadTestsFromModule(module)
    result = unittest.TextTestRunner(resultclass=Verdicts, verbosity=2).run(tests)
    verdicts = {
        "passed": result.passed,
        "skipped": result.skipped,
        "failed": result.failures + result.errors,
    }
    lines = [f"{verdict} {test.id()}\n" for verdict in verdicts for test, _ in verdicts[verdict]]
    Path(sys.argv[2]).write_text("".join(sorted(lines)))
