"""Everything that a command prints. Users' text is never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from prof_hm.cli._base import given
from prof_hm.core.display import WIDTH, Shown, cells_of, table_lines
from prof_hm.core.errors import Note, caution, grouped, listing

_MOST_NAMES, _MOST_GROUPS = 4, 3


def flag(name: str) -> bool:
    """Tell whether ``quiet`` or ``debug`` is on."""
    return bool(click.get_current_context().meta.get(name))


def say(text: str = "") -> None:
    """Print a line of the summary."""
    if not flag("quiet"):
        click.echo(text)


def heading(text: str) -> None:
    """Print a line that stands out."""
    say(click.style(text, bold=True))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print aligned columns, the same on any terminal."""
    for first, line in table_lines(cells_of([header, *rows], ".4g"), WIDTH - 2):
        (heading if first else say)(f"  {line}".rstrip())


def show(result: Shown, lead: str = "") -> None:
    """Print a result's headline and its table."""
    header, *rows = result._rows()
    heading(lead + result._headline())
    table(list(map(str, header)), rows)


def tell(notes: Iterable[Note], where: str = "") -> None:
    """Print notes, with those of one kind and reason together. Bins are cut short unless -v."""
    shown, hidden, told = 0, 0, click.get_current_context().meta.get("told", ())
    for (left_out, kind, reason), names in grouped(x for x in notes if x not in told).items():
        many = kind in ("bin", "emulator") and not flag("debug")
        shown += many and not left_out
        if many and not left_out and shown > _MOST_GROUPS:
            hidden += len(names)
            continue
        most = len(names) if flag("debug") else _MOST_NAMES if many else 25
        plural = f"{len(names)} {kind}{'e' * kind.endswith('ch')}s, "
        what = plural if len(names) > 1 else f"{kind} "
        label = click.style("Left out" if left_out else "Warning", fg="yellow")
        click.echo(f"{label}: {what}{listing(names, most)}: {reason}", err=True)
    if hidden:
        kept = where and f", and kept in {where}"
        click.echo(f"Warnings on {hidden} more bins are shown by -v{kept}", err=True)


def tell_once(notes: Sequence[Note]) -> None:
    """Print notes now, and not again if the command's result carries them."""
    tell(notes)
    click.get_current_context().meta["told"] = notes


def no_effect(reason: str, *names: str) -> None:
    """Say so if the user typed any of these options."""
    tell(caution("option", typed, f"has no effect: {reason}") for typed in given(*names))


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a progress callback: bars on a terminal, and a line per step elsewhere."""
    tasks: dict[str, Any] = {}
    if flag("quiet") or not sys.stderr.isatty():

        def by_line(step: str, done: int, total: int) -> None:
            if step not in tasks and not flag("quiet"):
                tasks[step] = None
                click.echo(f"{step} ...", err=True)

        yield by_line
        return
    from rich import progress
    from rich.console import Console

    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    more = progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    console = Console(stderr=True)
    # No refreshing thread, because workers are forked while the bars are up.
    with progress.Progress(*columns, *more, console=console, auto_refresh=False) as bars:

        def by_bar(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            redraw = done * 50 // total != (done - 1) * 50 // total or total == 100
            bars.update(tasks[step], completed=done, total=total, refresh=redraw)

        yield by_bar
