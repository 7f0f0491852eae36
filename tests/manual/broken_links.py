#!/usr/bin/env python3
"""Prints each relative link of the Markdown files in the arguments that leads nowhere."""

import re
import sys
from pathlib import Path


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub derives them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


broken = [
    f"{page}: {link}"
    for page in map(Path, sys.argv[1:])
    for link in re.findall(r"\]\((?!https?://)([^)]*)\)", prose(page))
    if not resolves(page, link)
]
print(*broken, sep="\n", end="\n" if broken else "")
sys.exit(1 if broken else 0)
