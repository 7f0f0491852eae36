#!/usr/bin/python3
"""Prints a manual page: a template, filled in from the --help of a program and its commands.

usage: render_prose.py TEMPLATE PROGRAM VERSION DOCDIR
"""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import groupby
from os import environ
from pathlib import Path

HAS_COMMANDS = "Each command has --help."
# A flag or a command, and after a gap whatever else is on its line.
ENTRY = re.compile(r"  (-\S.*?|[a-z][a-z-]*(?=  ))(?:  +(.*))?")


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)


def syntax(text: str) -> str:
    """Sets what is typed as it stands in bold, and placeholders in italics."""
    return "".join(
        rf"\fI{word}\fR" if word.isupper() else rf"\fB{word}\fR" if word.islower() else word
        for word in re.split(r"([][ ,|:.]+)", text)
    ).replace("-", r"\-")


def indented(lines: list[str]) -> Iterator[str]:
    if not ENTRY.fullmatch(lines[0]):
        yield from (".PP", ".nf", *map(escape, lines), ".fi")
        return
    for line in lines:
        if entry := ENTRY.fullmatch(line):
            yield from (".TP", syntax(entry[1]))
            line = entry[2] or ""
        if line:
            yield from (escape(line.strip()), ".br")


def prose(text: str) -> Iterator[str]:
    for paragraph in text.replace(HAS_COMMANDS, "").split("\n\n"):
        for is_indented, group in groupby(paragraph.splitlines(), lambda line: line[:1] == " "):
            lines = list(group)
            yield from indented(lines) if is_indented else (".PP", *map(escape, lines))


def describe(program: Path, words: list[str]) -> Iterator[str]:
    # A bad setting is refused even beside --help.
    plain = {name: value for name, value in environ.items() if not name.startswith("FARPAGE_")}
    command = [str(program), *words, "--help"]
    text = subprocess.check_output(command, env=plain, text=True)
    parts = re.fullmatch(r"[Uu]sage: (.*\n(?: +\S.*\n)*)((?s:.*))", text)
    if not parts:
        sys.exit(f"render_prose.py: the help of {program.name} {' '.join(words)} has no usage line")

    yield f'.SS "{escape(" ".join([program.name, *words]))}"' if words else ".SH SYNOPSIS"
    for form in parts[1].splitlines():
        yield from (syntax(form.strip()), ".br")
    if not words:
        yield ".SH DESCRIPTION"
    yield from prose(parts[2].strip("\n"))

    if HAS_COMMANDS in text:
        if not words:
            yield ".SH COMMANDS"
        for name in re.findall(r"^  ([a-z][a-z-]*)  ", text, re.MULTILINE):
            yield from describe(program, [*words, name])


def main() -> None:
    template, program, version, docdir = sys.argv[1:]
    made = time.gmtime(int(environ.get("SOURCE_DATE_EPOCH", time.time())))
    body = "\n".join(describe(Path(program).absolute(), []))
    fields = {
        "DATE": time.strftime("%Y-%m-%d", made),
        "VERSION": version,
        "DOCDIR": escape(docdir),
        # A heading begins a paragraph, and so ends a line, by itself.
        "HELP": re.sub(r"(?m)^\.br\n(?=\.)|\n\.br\Z|(?<=DESCRIPTION\n)\.PP\n", "", body),
    }
    page: str = re.sub(r"@([A-Z]+)@", lambda field: fields[field[1]], Path(template).read_text())
    sys.stdout.write(page)


if __name__ == "__main__":
    main()
