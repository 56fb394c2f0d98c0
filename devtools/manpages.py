#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""manpages.py VERSION HEADER_DIR OUTPUT_DIR DEPFILE

Write a man page for each public header from its comments, and a link to it for each function.
"""
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

COMMENT = re.compile(r"/\*.*?\*/", re.S)
CPLUSPLUS = re.compile(r"#ifdef __cplusplus.*?#endif", re.S)
OWN_PARAGRAPH = re.compile(r"Thread:|Ownership:|@return |@retval ")
SECTIONS = {"function": "FUNCTIONS", "type": "TYPES", "constant": "CONSTANTS"}


@dataclass
class Item:
    """A declaration, and the comment before it."""

    kind: str
    name: str
    code: str
    comment: str


def escape(text: str) -> str:
    return text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def prose(text: str) -> str:
    text = escape(text)
    text = re.sub(r"@p (\w+(\\->\w+)?)", r"\\fI\1\\fR", text)
    text = re.sub(r"\b(ulnet_\w+)\(\)", r"\\fB\1\\fR()", text)
    return r"\&" + re.sub(r"\b(ULNET_\w+)", r"\\fB\1\\fR", text)


def paragraphs(comment: str) -> list[str]:
    found = [""]
    for line in re.sub(r"^/\*+<?|\*/$", "", comment).split("\n"):
        line = re.sub(r"^\s*\*", "", line).strip()
        if not line or OWN_PARAGRAPH.match(line):
            found.append("")
        found[-1] += " " + line
    return [" ".join(text.split()) for text in found if text.strip()]


def describe(comment: str) -> Iterator[str]:
    for text in paragraphs(comment):
        if text.startswith("@retval "):
            _, value, meaning = text.split(" ", 2)
            yield from (".TP", f".B {escape(value)}", prose(meaning))
        else:
            yield from (".PP", prose(re.sub(r"^@return ", "Result: ", text)))


def one_line(code: str) -> str:
    return " ".join(COMMENT.sub("", code).split())


def members(code: str) -> Iterator[str]:
    """The fields of a structure or the values of an enumeration, each with its comments."""
    body = code[code.index("{") + 1:code.rindex("}")]
    notes = r"(?:\s*/\*(?:(?!\*/).)*\*/)*"
    member = rf"({notes})\s*([^;,/]+)[;,](?:[ \t]*(/\*\*<.*?\*/))?"
    for before, declaration, after in re.findall(member, body, re.S):
        texts = [text for note in COMMENT.findall(before) + [after] for text in paragraphs(note)]
        yield from (".TP 4", f'.B "{escape(one_line(declaration))}"', prose(" ".join(texts)))


def classify(code: str, comment: str) -> Item | None:
    text = one_line(code)
    patterns = [
        ("constant", r"#define (\w+) \S"),
        ("type", r"typedef .*?(ulnet_\w+)[(;]"),
        ("type", r"((?:struct|enum) \w+) ?[{;]"),
        ("function", r"[^#]*?(ulnet_\w+)\("),
    ]
    for kind, pattern in patterns:
        if match := re.match(pattern, text):
            return Item(kind, match[1], code, comment)
    if not text.startswith("#"):
        sys.exit(f"manpages.py: cannot tell what this declares: {text}")
    return None


def parse(source: str) -> tuple[str, list[Item]]:
    """The header's own comment, which follows the licence, and its declarations."""
    about = list(COMMENT.finditer(source))[1]
    items, comment, code = [], "", ""
    for line in CPLUSPLUS.sub("", source[about.end():]).split("\n"):
        code = (code + "\n" + line).strip()
        bare = COMMENT.sub("", code).strip()
        if "/*" in bare or bare.count("{") != bare.count("}"):
            continue
        if not bare:
            comment, code = code, ""
        elif bare.startswith("#") or bare.endswith(";"):
            trailing = re.search(r"/\*\*<[^{}]*\*/$", code)
            if item := classify(code, comment or (trailing[0] if trailing else "")):
                items.append(item)
            comment = code = ""
    return about[0], items


def show(item: Item) -> Iterator[str]:
    yield f'.SS "{item.name}"'
    compound = "{" in COMMENT.sub("", item.code)
    if not compound:
        yield f'.B "{escape(one_line(item.code))}"'
    yield from describe(item.comment)
    if compound:
        yield from members(item.code)


def page(header: str, version: str, about: str, items: list[Item]) -> Iterator[str]:
    names = [page_name(header)] + [item.name for item in items if item.kind == "function"]
    summary = re.split(r"(?<!\.h)[.:;](?: |$)", paragraphs(about)[0])[0]
    yield f'.TH {names[0].upper()} 3 "" "ulnet {version}" "ulnet API"'
    yield from (".nh", ".ad l", ".SH NAME")
    yield ", ".join(names) + r" \- " + escape(summary)
    yield from (".SH SYNOPSIS", f".B #include <ulnet/{header}>", ".PP")
    yield from ("Compile and link with", r'.BR "pkg\-config \-\-cflags \-\-libs ulnet" .')
    yield ".SH DESCRIPTION"
    yield from describe(about)
    for kind, title in SECTIONS.items():
        chosen = [item for item in items if item.kind == kind]
        if chosen:
            yield f".SH {title}"
        for item in chosen:
            yield from show(item)
    yield from (".SH SEE ALSO", ".BR ulnet (7)")


def page_name(header: str) -> str:
    return header if header == "ulnet.h" else "ulnet_" + header


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    version, (headers, output, depfile) = sys.argv[1], map(Path, sys.argv[2:])
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir(parents=True)
    sources = sorted(headers.glob("*.h"))
    for source in sources:
        about, items = parse(source.read_text(encoding="utf-8"))
        name = page_name(source.name) + ".3"
        (output / name).write_text("\n".join(page(source.name, version, about, items)) + "\n")
        for item in items:
            if item.kind == "function":
                (output / f"{item.name}.3").write_text(f".so man3/{name}\n")
    paths = (str(path).replace(" ", r"\ ") for path in [output, headers, *sources])
    depfile.write_text(f"{next(paths)}: {' '.join(paths)}\n")


if __name__ == "__main__":
    main()
