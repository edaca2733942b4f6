"""Prints docs/reference.md, from the signatures and docstrings of the public names."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import deepforest_gpu

SECTION = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)
# Names, which go on after a line that ends in a comma; perhaps a type; then indented lines.
ENTRY = re.compile(r"^(\S(?:.*,\n)*.*)((?:\n +.*)*)", re.MULTILINE)


def one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def call(name: str, function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [own.replace(annotation=own.empty) for own in parameters if own.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`".replace("'", '"')


def section(title: str, text: str) -> Iterator[str]:
    yield from (f"| {title.lower()} | type | meaning |", "|---|---|---|")
    for heading, meaning in ENTRY.findall(text):
        names, _, kind = one_line(heading).partition(" : ")
        quoted = ", ".join(f"`{name}`" for name in names.split(", "))
        yield f"| {quoted} | {kind} | {one_line(meaning)} |"
    yield ""


def members(kind: type) -> Iterator[str]:
    """Ours only: what comes from scikit-learn is in its docs."""
    yield from ("| methods and properties | meaning |", "|---|---|")
    for name in dir(kind):
        member = getattr(kind, name)
        is_property = isinstance(member, property)
        module = getattr(member.fget if is_property else member, "__module__", "")
        if name[0] != "_" and module.startswith("deepforest_gpu"):
            label = f"`{name}`" if is_property else call(name, member)
            yield f"| {label} | {one_line(inspect.getdoc(member) or '')} |"
    yield ""


def page() -> Iterator[str]:
    names = sorted(deepforest_gpu.__all__)
    yield from (
        "# Reference",
        "",
        "<!-- `make reference` writes this page from the docstrings. -->",
    )
    yield "Estimators take keyword arguments only, and have scikit-learn's usual methods too."
    yield from ("", " · ".join(f"[{name}](#{name.lower()})" for name in names), "")
    for name in names:
        public = getattr(deepforest_gpu, name)
        summary, *parts = SECTION.split(inspect.getdoc(public) or "")
        yield from (f"## {name}", "")
        if not inspect.isclass(public):
            yield from (call(name, public), "")
        yield from (summary.strip(), "")
        for title, text in zip(parts[::2], parts[1::2], strict=True):
            yield from section(title, text)
        if inspect.isclass(public):
            yield from members(public)


if __name__ == "__main__":
    print("\n".join(page()).rstrip())
