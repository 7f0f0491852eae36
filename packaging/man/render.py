#!/usr/bin/python3
"""Prints a manual page: a template, filled in from the --help=tsv of a program and its commands.

libfarpage/options/help.h describes the records.

usage: render.py TEMPLATE PROGRAM VERSION DOCDIR
"""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from os import environ
from pathlib import Path


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)


def syntax(text: str) -> str:
    """Sets what is typed as it stands in bold, and placeholders in italics."""
    return "".join(
        rf"\fI{word}\fR" if word.isupper() else rf"\fB{word}\fR" if word.islower() else word
        for word in re.split(r"([][ ,|:.]+)", text)
    ).replace("-", r"\-")


def entry(heading: str, *lines: str) -> Iterator[str]:
    yield from (".TP", syntax(heading), "\n.br\n".join(escape(line) for line in lines if line))


def describe(program: Path, words: list[str]) -> Iterator[str]:
    records = subprocess.check_output([program, *words, "--help=tsv"], text=True)
    commands: list[str] = []
    before_text = [".PP"] if words else []
    for record in records.splitlines():
        match record.split("\t"):
            case ["usage", form] if words:
                yield from (f'.SS "{escape(" ".join([program.name, *words]))}"', syntax(form))
            case ["usage", form]:
                yield from (".SH SYNOPSIS", syntax(form), ".SH DESCRIPTION")
            case ["text", ""]:
                before_text = [".PP"]
            case ["text", line]:
                yield from (*before_text, escape(line))
                before_text = []
            case ["command", name, summary]:
                commands.append(name)
                yield from entry(name, summary)
            case ["flag", flag, short, argument, _, summary, default]:
                heading = f"{short}, {flag}" if short else flag
                yield from entry(f"{heading} {argument}".strip(), summary, default)
            case ["operands", _]:
                pass
            case _:
                sys.exit(f"render.py: {program.name} printed the unknown record {record!r}")

    if commands and not words:
        yield ".SH COMMANDS"
    for name in commands:
        yield from describe(program, [*words, name])


def main() -> None:
    template, program, version, docdir = sys.argv[1:]
    made = time.gmtime(int(environ.get("SOURCE_DATE_EPOCH", time.time())))
    fields = {
        "DATE": time.strftime("%Y-%m-%d", made),
        "VERSION": version,
        "DOCDIR": escape(docdir),
        "HELP": "\n".join(describe(Path(program).absolute(), [])),
    }
    page: str = re.sub(r"@([A-Z]+)@", lambda field: fields[field[1]], Path(template).read_text())
    sys.stdout.write(page)


if __name__ == "__main__":
    main()
