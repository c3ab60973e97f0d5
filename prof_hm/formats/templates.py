"""Generator cards and job scripts with ``{parameter}`` fields."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from prof_hm.core.errors import InputError, Note, caution, listing, suggestion
from prof_hm.core.expressions import evaluate
from prof_hm.formats.files import PathLike, read_text

_FIELD = re.compile(r"\{\{|\}\}|\{([^{}\n]*)\}|[{}]")
_SPEC = re.compile(r"(.*?)(?::((?:.?[<>^=])?[-+ ]?#?0?\d{0,3}[,_]?(?:\.\d{1,2})?[a-zA-Z%]?))?")


@dataclass(frozen=True)
class Template:
    """A file to fill. Only what stands inside braces is replaced; ``{{`` and ``}}`` are braces."""

    source: str
    name: str
    text: str
    mode: int

    @classmethod
    def read(cls, path: PathLike) -> Template:
        text, file = read_text(path), Path(path)
        return cls(
            str(file), file.name.removesuffix(".tmpl"), text, file.stat().st_mode & 0o777 | 0o200
        )

    def fill(self, values: Mapping[str, float | str]) -> str:
        """Replace ``{a}``, ``{a:.3f}`` and arithmetic such as ``{2*a}``."""

        def replacement(found: re.Match[str]) -> str:
            if found[0] in ("{{", "}}"):
                return found[0][0]
            try:
                return _field(found[1], values)
            except (InputError, ValueError) as error:
                line = self.text.count("\n", 0, found.start()) + 1
                raise InputError(
                    f"{self.source}:{line}: cannot fill {found[0]} ({error}); "
                    "write {{ and }} for braces that should stay"
                ) from error

        return _FIELD.sub(replacement, self.text)


def _field(field: str | None, values: Mapping[str, float | str]) -> str:
    if not field:
        raise ValueError("it names no parameter")
    if field.strip() in values:
        return str(values[field.strip()])
    parts = _SPEC.fullmatch(field)
    assert parts
    name, spec = parts[1].strip(), parts[2] or ""
    if name in values:
        return format(values[name], spec)
    if re.fullmatch(r"[A-Za-z_][\w:.]*", name):
        raise ValueError(f"{name} is not a parameter{suggestion(name, values)}")
    numbers = {
        key: int(x) if isinstance(x, str) else x
        for key, x in values.items()
        if not isinstance(x, str) or x.isdecimal()
    }
    return format(evaluate(name, numbers), spec)


def unused_parameters(templates: Collection[Template], names: Collection[str]) -> list[Note]:
    """Warn of parameters that no template mentions: the generator would never see them."""
    fields = " ".join(m[1] or "" for t in templates for m in _FIELD.finditer(t.text))
    idle = [name for name in names if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", fields)]
    return (
        [caution("parameter", listing(idle), "appears in no template")]
        if templates and idle
        else []
    )
