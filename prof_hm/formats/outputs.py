"""Write results so that nobody else's file is lost, and no earlier result lingers.

A command replaces only earlier output of its own kind, and never one of its inputs. A lone file
says in its first lines whose it is. The files of a result are listed, with checksums, in a hidden
ledger beside them. Neither holds a path or a date, so a project can be moved.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from prof_hm.core.errors import InputError, announce, caution, listing
from prof_hm.formats import kinds, signatures
from prof_hm.formats.files import Content, PathLike, byte_lines, encoded, is_stream, write_files

_SEAL = re.compile(rb"# prof_hm (\w+) sha256 (\w{64})\n")
_DATE = re.compile(rb"^(# )?Date: .*", re.MULTILINE)
_RUN = re.compile(r"((?:runs_[^/]+|cards)/[^/]+|\d+|\d+_[^/]+)/")  # where a generator is to run
_REMEDY = "move it away, or choose another place for the output"
_EDITED = "edited"  # in place of a checksum


def _checksum(pieces: Iterable[bytes]) -> str:
    """Hash all but a date line, so that a command which repeats exactly gets the same sum."""
    data = b"".join(pieces)
    found = hashlib.sha256(_DATE.sub(b"", data[:4096]))
    found.update(memoryview(data)[4096:])
    return found.hexdigest()


def _require_free(path: Path, kind: str) -> None:
    if os.path.lexists(path) and not (path.is_file() and not path.stat().st_size):
        cause = f"is not earlier {kind} output" if path.exists() else "is a broken link"
        raise InputError(f"{path}: {cause}, and would be lost; {_REMEDY}")


def _require_writable(directory: Path) -> None:
    there = next(p for p in (directory, *directory.absolute().parents) if os.path.lexists(p))
    if not (there.is_dir() and os.access(there, os.W_OK)):
        raise InputError(f"{there}: not a directory that can be written to; choose another place")


def _require_no_input(paths: Iterable[Path], inputs: Iterable[PathLike]) -> None:
    def identities(names: Iterable[PathLike]) -> dict[tuple[int, int], PathLike]:
        found = ((os.stat(name), name) for name in names if os.path.exists(name))
        return {(stat.st_dev, stat.st_ino): name for stat, name in found}

    read = identities(inputs)
    for identity, path in identities(paths).items():
        if identity in read:
            raise InputError(
                f"{path}: is an input of this command, and would be lost; read a copy of it, or "
                "choose another place for the output"
            )


def check_file(file: PathLike, kind: str, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a place for a lone file if something would be lost there."""
    path = Path(file)
    if is_stream(path):
        return
    _require_writable(path.parent)
    _require_no_input([path], inputs)
    lines = byte_lines(path)
    seal = _SEAL.fullmatch(next(lines, b""))
    if seal and seal[1].decode() == kind:
        if seal[2].decode() != _checksum(lines):
            raise InputError(f"{path}: has been edited since prof_hm wrote it; {_REMEDY}")
    elif not signatures.is_output(path, kind) or any(
        path.name in result.files() for result in results_in(path.parent)
    ):
        _require_free(path, kind)


def write_file(file: PathLike, kind: str, text: Content, inputs: Iterable[PathLike] = ()) -> None:
    """Write a lone file, in place of an earlier one of its kind at most."""
    check_file(file, kind, inputs)
    write_files({Path(file): text})


def sealed(text: str, kind: str) -> str:
    """Put a checksum in a comment at the top, by which `check_file` sees a later edit."""
    return f"# prof_hm {kind} sha256 {_checksum(encoded(text))}\n{text}"


@dataclass(frozen=True)
class _Plan:
    """What a new result finds: ``old`` files, by checksum, of which the ``stale`` are removed."""

    old: dict[str, str]
    stale: list[str]
    outdated: list[Result]
    differing: list[Result]


@dataclass(frozen=True)
class Result:
    """The place of a result. Results of one ``kind`` stand side by side if ``label`` differs."""

    root: Path
    kind: str
    label: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.label}".strip()

    @property
    def ledger(self) -> Path:
        return self.root / kinds.LEDGER.format(quote(str(self).replace(" ", "_", 1), safe=""))

    def files(self, coming: Collection[str] = ()) -> dict[str, str]:
        """Return the checksum of each of its files that is there, or `_EDITED`.

        The names that are ``coming`` help to find the files of a result that has no ledger.
        """
        if not self.ledger.is_file():
            names = signatures.files_of(self.root, self.kind, self.label, coming)
            return {name: _checksum(byte_lines(self.root / name)) for name in names}
        rows = (
            re.match(r"(\w{64})  ([^/].*?)\r?$", os.fsdecode(x)) for x in byte_lines(self.ledger)
        )
        # A file has two rows after an interruption.
        listed = {(row[2], row[1]) for row in rows if row and "../" not in row[2]}
        there = (name for name in sorted(dict(listed)) if os.path.isfile(self.root / name))
        found = {name: _checksum(byte_lines(self.root / name)) for name in there}
        return {name: sha if (name, sha) in listed else _EDITED for name, sha in found.items()}

    def unused_runs(self) -> set[str]:
        """Return its run folders that hold nothing but what it wrote."""
        files = self.files()
        return {run for run in _runs(files) if not self._traces(run, files)}

    def _traces(self, run: str, files: Mapping[str, str]) -> list[str]:
        """List what others have added to a run folder, or changed in it."""
        names = sorted(path.name for path in (self.root / run).iterdir())
        return [name for name in names if files.get(f"{run}/{name}", _EDITED) == _EDITED]

    def check(
        self,
        names: Iterable[str],
        record: Mapping[str, Any] | None = None,
        inputs: Iterable[PathLike] = (),
        spare: Collection[str] = (),
    ) -> None:
        """Refuse, before the work is done, what `write` would refuse for files of these names."""
        self._plan(dict.fromkeys(names), record or {}, inputs, spare)

    def write(
        self,
        files: Mapping[str, Content],
        record: Mapping[str, Any] | None = None,
        *,
        modes: Mapping[str, int] | None = None,
        spare: Collection[str] = (),
    ) -> None:
        """Write the files, and remove the rest of the earlier result and what rested on it.

        ``record`` says what the result was made from. The earlier files and run folders named in
        ``spare`` stay as they are. An earlier file that has been edited gets another name.
        """
        root, data = self.root, {name: b"".join(encoded(text)) for name, text in files.items()}
        sums = {name: _checksum([content]) for name, content in data.items()}
        plan = self._plan(sums, record or {}, (), spare)
        edited = [root / name for name in (*sums, *plan.stale) if plan.old.get(name) == _EDITED]
        copies = {path: _unused_name(path) for path in edited}
        # The ledger goes in first and knows both results, so a kill at any moment disowns nothing.
        write_files(
            {self.ledger: _ledger_rows([*plan.old.items(), *sums.items()])}
            | {copy: path.read_bytes() for path, copy in copies.items()}
            | {root / name: content for name, content in data.items()}
        )
        for name, mode in (modes or {}).items():
            (root / name).chmod(mode)
        for name in plan.stale:
            (root / name).unlink(missing_ok=True)
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # it is not empty
                    (root / folder).rmdir()
        for other in plan.outdated:
            other.ledger.unlink(missing_ok=True)
        kept = {name: plan.old[name] for name in plan.old.keys() - plan.stale}
        write_files({self.ledger: _ledger_rows((kept | sums).items())})
        told = {
            "was of an earlier result, and has been removed": plan.outdated,
            "is of other inputs than the new result; make it again too": plan.differing,
        }
        announce(caution("output", f"of {x} in {root}", why) for why in told for x in told[why])
        announce(
            caution("file", str(path), f"had been edited, and is kept as {copy.name}")
            for path, copy in copies.items()
        )

    def _plan(
        self,
        sums: Mapping[str, str | None],
        record: Mapping[str, Any],
        inputs: Iterable[PathLike],
        spare: Collection[str],
    ) -> _Plan:
        """Decide what goes. A file's checksum is None while its contents are not known."""
        root = self.root
        for folder in {root, *((root / name).parent for name in sums)}:
            _require_writable(folder)
        others = [other for other in results_in(root) if other != self]
        outdated, differing = self._at_odds(others, record)
        staying = [other for other in others if other.kind == self.kind and other not in outdated]
        # Results of one kind may write the same file, such as a plot, and the last one has it.
        shared = _joined(*(other.files() for other in staying))
        doomed = _joined(*(other.files() for other in outdated))
        old = _joined(self.files(sums), doomed, {n: x for n, x in shared.items() if n in sums})
        for name in sorted(sums.keys() - old.keys()):
            _require_free(root / name, self.kind)
        stays = {*sums, *shared, *spare}
        stale = [name for name in old if stays.isdisjoint({name, *_runs([name])})]
        known = None not in sums.values()
        for run in sorted(_runs(old) - set(spare)):
            if traces := self._traces(run, old):
                ours = [name for name in old if name.startswith(f"{run}/")]
                changed = any(sums.get(name, old[name]) != old[name] for name in ours)
                if run in _runs(sums) and not changed:  # the same run, perhaps without its template
                    stale = [name for name in stale if name not in ours]
                elif known or ours[0] in doomed:
                    raise InputError(
                        f"{root / run}: holds generator output or other work ({listing(traces)}) "
                        f"that belongs to the earlier parameters or cards; {_REMEDY}"
                    )
        touched = (root / name for name in (*sums, *stale, *_runs(stale)))
        _require_no_input(touched, [*inputs, *record.get("inputs", ())])
        return _Plan(old, stale, outdated, differing)

    def _at_odds(
        self, others: Iterable[Result], record: Mapping[str, Any]
    ) -> tuple[list[Result], list[Result]]:
        """Return the results that go with the earlier one, and those that stay though they differ.

        A fit that is made again may differ from one beside it, or neither could ever be renewed.
        """
        outdated, differing = [], []
        for other in others if record else ():
            theirs = kinds.record_in(self.root, other.kind, other.label)
            if other.kind in kinds.RESTING_ON.get(self.kind, ()):
                if not (theirs and kinds.agree(record, theirs)):
                    outdated.append(other)
            elif {self.kind, other.kind} <= kinds.FITS and not kinds.agree(record, theirs):
                if self.kind in kinds.DERIVED or not kinds.record_in(self.root, self.kind):
                    raise InputError(
                        f"{self.root}: holds the {other.kind} result of other inputs or of another "
                        f"fit, which would be taken for part of this one; {_REMEDY}"
                    )
                differing.append(other)
        return outdated, differing


def results_in(root: Path) -> list[Result]:
    """List the results that a directory holds."""
    names = (path.stem.partition("-")[2] for path in root.glob(kinds.LEDGER.format("*")))
    listed = {unquote(name).partition("_")[::2] for name in names}
    return [Result(root, *one) for one in sorted(listed | signatures.results_by_look(root))]


def _joined(*files: Mapping[str, str]) -> dict[str, str]:
    """Join the files of results. One that any of them knows as it is has not been edited."""
    found = [item for one in files for item in one.items()]
    return dict(found) | {name: sha for name, sha in found if sha != _EDITED}


def _runs(names: Iterable[str]) -> set[str]:
    return {run[1] for name in names if (run := _RUN.match(name))}


def _unused_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.edited{k or ''}") for k in count())
    return next(name for name in names if not os.path.lexists(name))


def _ledger_rows(entries: Iterable[tuple[str, str]]) -> Iterator[str]:
    yield "# The files of one result. prof_hm removes one only while its checksum holds.\n"
    yield from (f"{sha:0>64}  {name}\n" for name, sha in sorted(set(entries)))
