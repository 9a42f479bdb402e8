"""Reads a failing report of cargo-semver-checks, and passes only if the changelog names each break."""

import re
import sys
from pathlib import Path


def broken_items(report: str) -> list[str]:
    """The lines under each "Failed in:"."""
    lists = re.findall(r"^Failed in:\n((?:  .*\n?)+)", report, re.MULTILINE)
    return [line.strip() for lines in lists for line in lines.splitlines()]


def is_named(item: str, names: list[set[str]]) -> bool:
    """Whether one name in the changelog has the item's last two parts, as `Scan::columns` does."""
    words = re.sub(r"\S+\.rs:\d+", "", item).split()
    paths = [word for word in words if re.search(r"\w[:.]+\w", word)]
    if paths:
        parts = [part for part in re.findall(r"\w+", paths[0]) if not part.startswith("marquetry")]
        # Of a type or a free function, the module is left out.
        wanted = {part for part in parts[-2:-1] if part[0].isupper()} | set(parts[-1:])
    else:
        wanted = {word.strip(",") for word in words if word[0].isupper()}
    return bool(wanted) and any(wanted <= name for name in names)


def main() -> int:
    sections = re.split(r"^## ", Path(sys.argv[1]).read_text(), flags=re.MULTILINE)
    unreleased = "".join(section for section in sections if section.startswith("Unreleased"))
    names = [set(re.findall(r"\w+", name)) for name in re.findall(r"`([^`]+)`", unreleased)]
    report = sys.stdin.read()
    items = broken_items(report)
    # A module that is gone has to be named, and then stands for everything in it.
    modules = tuple(f" {module}::" for module in re.findall(r"^  mod ([\w:]+),", report, re.MULTILINE))
    unnamed = [item for item in items if not is_named(item, names) and not any(path in item for path in modules)]
    if unnamed or not items:
        print(report, *(f"CHANGELOG.md does not name: {item}" for item in unnamed), sep="\n")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
