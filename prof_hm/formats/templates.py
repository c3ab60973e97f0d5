"""Generator cards and job scripts with ``{parameter}`` fields."""

import io
import re
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TextIO, cast

from prof_hm.core import limits
from prof_hm.core.errors import InputError, Note, caution, listing, suggestion
from prof_hm.core.expressions import evaluate
from prof_hm.core.whole import is_whole
from prof_hm.formats.files import PathLike, open_text
from prof_hm.formats.parameters import typed

_OF_CAMPAIGNS = {
    "seed": "only a campaign fills it, so write 1{N}, which differs for every run",
    "events": "only a campaign that sets its events fills it, so write the number",
}
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}\n]*)\}|[{}]")
_FORMAT = r"(?:.?[<>^=])?[-+ ]?#?0?\d{0,3}[,_]?(?:\.\d{1,2})?[a-zA-Z%]?"
_SPEC = re.compile(rf"(.*?)(?::(?:({_FORMAT})|([^:|]*\|[^:]*)))?")
# Pythia's cards; Sherpa's; Herwig's; and scripts.
_COMMENTS = {".cmnd": "!", ".yaml": "#", ".yml": "#", ".in": "#", ".py": "#", ".sh": "#"}
_OWN_COMMENT = re.compile(r"^([#!])(?: |!/)", re.MULTILINE)
_STAYS_FIRST = re.compile(r"\ufeff?(?:#!.*\n)?(?:#.*coding[:=].*\n)?")


def read_exactly(path: PathLike) -> str:
    """Return a file as text that `write_files` turns into the same bytes."""
    limit = limits.TYPED_FILE_CHARACTERS
    with open_text(path) as stream:
        data = cast("TextIO", stream).buffer.read(limit + 1)
    limits.require_within(path, "characters", len(data), limit, "is it the right file?")
    return data.decode(errors="surrogateescape")


@dataclass(frozen=True)
class Template:
    """A file to fill. Only what stands inside braces is replaced; ``{{`` and ``}}`` are braces.

    `Template.read` makes one, and functions that take a template also take its path.

    Attributes
    ----------
    source, name
        Where it was read, and the name of the filled file, without ``.tmpl``.
    content, mode
        Its text, and its permissions.

    Examples
    --------
    >>> print(prof_hm.Template.read("card.cmnd").fill({"p0": 0.4, "p1": 0.6}))
    Toy:p0 = 0.4
    Toy:p1 = 0.6
    """

    source: str
    name: str
    content: str
    mode: int

    @classmethod
    def read(cls, path: PathLike) -> Self:
        content, file = read_exactly(path), Path(path)
        if "\0" in content:
            raise InputError(f"{path}: not UTF-8 text; check the path, or save it as UTF-8")
        mode = file.stat().st_mode & 0o777 | 0o200
        return cls(str(file), file.name.removesuffix(".tmpl"), content, mode)

    @property
    def text(self) -> str:
        """The content as UTF-8 with plain line endings, which a campaign's fingerprint hashes."""
        data = io.BytesIO(self.content.encode(errors="surrogateescape"))
        return io.TextIOWrapper(data, "utf-8-sig", "replace").read()

    def commented(self, lines: Iterable[str]) -> Self:
        """Put a comment at the top, if the file's name or its own comments show how to write one.

        Only printable ASCII goes in, without what could go on to the next line or open a field.
        """
        own = _OWN_COMMENT.search(self.text)
        mark = _COMMENTS.get(Path(self.name).suffix.lower()) or (own and own[1])
        if not mark:
            return self
        end = "\r\n" if "\r\n" in self.content else "\n"
        safe = (re.sub(r"[^ -~]|[\\{}]", "?", line) for line in lines)
        first = _STAYS_FIRST.findall(self.content)[0]
        comment = "".join(f"{mark} {line}{end}" for line in safe)
        return replace(self, content=first + comment + self.content[len(first) :])

    def fill(self, values: Mapping[str, float | str], continuous: Container[str] = ()) -> str:
        """Replace ``{a}``, ``{a:.3f}``, arithmetic such as ``{2*a}``, and ``{a:off|on}``.

        A whole number has no decimal point, unless its parameter is named as ``continuous``.
        """
        numbers = {name: x for name, x in values.items() if not isinstance(x, str | int)}
        values = {**values, **typed(numbers, continuous)}

        def replacement(found: re.Match[str]) -> str:
            if found[0] in ("{{", "}}"):
                return found[0][0]
            try:
                return _field(found[1], values)
            except (InputError, ValueError) as error:
                line = self.content.count("\n", 0, found.start()) + 1
                remedy = _OF_CAMPAIGNS.get(found[1], "write {{ and }} for braces that should stay")
                raise InputError(
                    f"{self.source}:{line}: cannot fill {found[0]} ({error}); {remedy}"
                ) from error

        return _FIELD.sub(replacement, self.content)


def _field(field: str | None, values: Mapping[str, float | str]) -> str:
    if not field:
        raise ValueError("it names no parameter")
    if field.strip() in values:
        return str(values[field.strip()])
    parts = _SPEC.fullmatch(field)
    assert parts
    value, spec = _value(parts[1].strip(), values), parts[2] or ""
    if isinstance(value, float) and (parts[3] or spec.endswith("d")):
        if not is_whole(value):
            raise ValueError(f"{value:g} is no whole number: declare its range as integer")
        value = int(value)
    if parts[3]:
        words = dict(enumerate(parts[3].split("|")))
        if value not in words:
            raise ValueError(f"the words stand for 0 to {len(words) - 1}, and the value is {value}")
        return words[int(value)]
    return format(float(value) if isinstance(value, int) and "." in spec else value, spec)


def _value(name: str, values: Mapping[str, float | str]) -> float | str:
    if name in values:
        return values[name]
    if re.fullmatch(r"[A-Za-z_][\w:.]*", name):
        raise ValueError(f"{name} is not a parameter{suggestion(name, values)}")
    numbers = {
        key: int(x) if isinstance(x, str) else x
        for key, x in values.items()
        if not isinstance(x, str) or x.isdecimal()
    }
    return evaluate(name, numbers)


def unused_in(templates: Collection[Template], names: Collection[str]) -> list[str]:
    """Return the names that no field uses."""
    fields = " ".join(m[1] or "" for t in templates for m in _FIELD.finditer(t.text))
    return [name for name in names if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", fields)]


def template_notes(templates: Collection[Template], names: Collection[str]) -> list[Note]:
    """Warn of what the generator would not see: a parameter in no template, or a spoilt line."""
    notes = []
    if templates and (idle := unused_in(templates, names)):
        notes.append(caution("parameter", listing(idle), "appears in no template"))
    for one in templates:
        if one.content.startswith("\ufeff"):
            reason = "starts with a byte-order mark, which can hide its first line; save it without"
            notes.append(caution("template", one.source, reason))
        if one.text.startswith("#!") and "\r\n" in one.content:
            reason = "is a script with Windows line endings, so it will not run; use dos2unix on it"
            notes.append(caution("template", one.source, reason))
    return notes
