"""Reads fields out of paths, by a pattern such as `{subject}/{label}-{take}`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fusionzoo.errors import DataError

TOKEN = re.compile(r"\{(?P<field>[A-Za-z]\w*)(?P<digits>:d)?\}|\*\*/|\*|[^{}*]+")
MOST_PARTS = 8  # fields and wildcards in one name, which bounds the ways to read it
# What takes look like, from the most telling down.
TAKES = (r"\d{4}-\d\d-\d\d[-\d_ T.]*", r"[a-zA-Z]*\d+", r"\d.*")


class Reading(NamedTuple):
    """`spare` has the text that each wildcard stands for."""

    fields: dict[str, str]
    spare: tuple[str, ...] = ()


class NamePattern:
    """`{name}` and `*` stand for part of a name, `{name:d}` for digits, and `**/` for folders."""

    def __init__(self, text: str) -> None:
        self._tokens = list(TOKEN.finditer(text))
        if "".join(token[0] for token in self._tokens) != text:
            raise DataError(f"the pattern {text!r} cannot be read. Write each field as {{label}}.")
        if any(name.count("{") + name.count("*") > MOST_PARTS for name in text.split("/")):
            raise DataError(f"a name may have up to {MOST_PARTS} fields. Put * for several.")
        self.fields = list(dict.fromkeys(t["field"].lower() for t in self._tokens if t["field"]))

    def readings(self, path: str) -> list[Reading]:
        """Every way in which the path fits."""
        return list(self._from(0, path, Reading({})))

    def _from(self, index: int, rest: str, so_far: Reading) -> Iterator[Reading]:
        if index == len(self._tokens):
            yield from [so_far] * (not rest)
            return
        token = self._tokens[index]
        for end in self._ends(index, rest):
            text, (fields, spare) = rest[:end], so_far
            if name := token["field"]:
                if fields.get(name.lower(), text) != text or not text.strip():
                    continue
                fields = fields | {name.lower(): text}
            elif token[0].startswith("*"):
                spare = (*spare, text)
            yield from self._from(index + 1, rest[end:], Reading(fields, spare))

    def _ends(self, index: int, rest: str) -> list[int]:
        """Where the token may end."""
        token, following = self._tokens[index], self._tokens[index + 1 : index + 2]
        if token[0] == "**/":
            return [0, *(found.end() for found in re.finditer("/", rest))]
        if not token["field"] and token[0] != "*":
            return [len(token[0])] * (rest[: len(token[0])].casefold() == token[0].casefold())
        name = re.split(r"\D" if token["digits"] else "/", rest, maxsplit=1)[0]
        if following and (following[0]["field"] or following[0][0] == "*"):
            # With nothing between two fields, they part between a letter and a digit.
            edges = re.finditer(r"(?<=\d)(?=\D)|(?<=\D)(?=\d)|$", name)
            return [edge.start() for edge in edges]
        return list(range(len(name) + 1))


def settled(options: Sequence[list[Reading]]) -> list[Reading]:
    """The likeliest reading of each path. Those that have only one say what is usual."""
    known = defaultdict(set)
    for (only,) in (own for own in options if len(own) == 1):
        for name, text in only.fields.items():
            known[name].add(text)

    def merit(reading: Reading) -> tuple[object, ...]:
        fields = reading.fields
        take, stream = fields.get("take", ""), fields.get("stream", "")
        return (
            [bool(re.fullmatch(form, take)) for form in TAKES],
            stream[:1].isalpha(),
            sum(text in known[name] for name, text in fields.items()),
            -len(fields.get("subject", "")),
            len(stream) if take else 0,
            -len(take),
            -sum(map(len, reading.spare)),
            len(fields.get("label", "")),
        )

    return [max(own, key=merit) for own in options]
