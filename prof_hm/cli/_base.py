"""What every command shares: Professor's way with flags, and failure without a traceback."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from prof_hm.core.errors import ProfHMError, listener

Decorator = Callable[[Any], Any]


class Option(click.Option):
    """An option whose help ends in its default and its bounds, in words.

    A default that is no plain value is told in the text, as ``  [default: one for each]``.
    """

    def __init__(self, *args: Any, help: str, **settings: Any) -> None:
        text, _, told = help.partition("  [default: ")
        self._told = told.removesuffix("]")
        settings["help"] = text + " Repeatable." * settings.get("multiple", False)
        settings["show_default"] = True
        super().__init__(*args, **settings)

    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        if self._told:
            extra["default"] = self._told
        elif isinstance(self.default, float):
            extra["default"] = f"{self.default:g}"
        elif isinstance(self.default, str) and " " in self.default:
            extra["default"] = repr(self.default)
        if isinstance(self.type, Number | Count) and (bounds := _bounds(self.type)):
            extra["range"] = f"range: {bounds}"
        return extra


class Extra(Option):
    """An option that Professor lacks. It never takes a prefix away from one of Professor's."""


def theirs(flags: str, value: Any, text: str, **settings: Any) -> Decorator:
    """Declare one of Professor's options, in the order of its line of help.

    ``value`` is ``bool`` for a switch, a word such as ``FILE`` for text, the choices, or a type.
    """
    if value is bool:
        settings["is_flag"] = True
    elif isinstance(value, str):
        settings["metavar"] = value
    else:
        settings["type"] = click.Choice(value) if isinstance(value, list | tuple) else value
    return click.option(*flags.split(), help=text, **{"cls": Option, **settings})


def ours(flags: str, value: Any, text: str, **settings: Any) -> Decorator:
    """Declare an option of our own, as `theirs` does."""
    return theirs(flags, value, text, cls=Extra, **settings)


def stack(*decorators: Decorator) -> Decorator:
    """Combine decorators, in the order of the help text."""

    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


class Number(click.FloatRange):
    """A finite number within bounds."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not finite", param, ctx)


class Count(click.IntRange):
    """A whole number within bounds."""

    name = "whole number"

    def __init__(self, least: int = 1, most: int = 1_000_000) -> None:
        super().__init__(least, most)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "N"


def _bounds(kind: Number | Count) -> str:
    """Tell a type's bounds. One without a lower bound has no upper one either."""
    if kind.min is None:
        return ""
    low = "above " * kind.min_open + f"{kind.min:,}"
    if kind.max is None:
        return low + " or more" * (not kind.min_open)
    return f"{low} to {'below ' * kind.max_open}{kind.max:,}"


class Command(click.Command):
    """Takes unique prefixes of long options, and reports failures in one line."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        # The list of commands would cut a long first sentence short.
        self.short_help = " ".join((self.help or "").split()).partition(". ")[0].rstrip(".") + "."
        switch = partial(click.Option, is_flag=True, expose_value=False, callback=_remember)
        self.params.append(switch(["-v", "--debug"], help="Say more, and list every note."))
        self.params.append(switch(["-q", "--quiet"], help="Print only warnings and errors."))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = (p for p in self.get_params(ctx) if isinstance(p, click.Option))
        options = {flag: p for p in known for flag in p.opts}
        words, is_value = list(args), False
        for i, word in enumerate(args):
            if word == "--":
                break
            flag, equals, value = word.partition("=")
            if not is_value and flag.startswith("--"):
                flag = _completed(flag, options, ctx)
                words[i] = flag + equals + value
            elif not is_value and equals and flag in options and not options[flag].is_flag:
                words[i] = flag + value
            is_value = not (is_value or equals) and flag in options and not options[flag].is_flag
        return super().parse_args(ctx, words)

    def invoke(self, ctx: click.Context) -> Any:
        from prof_hm.cli._console import tell
        from prof_hm.core.parallel import using

        ctx.call_on_close(partial(listener.reset, listener.set(tell)))
        try:
            with using(ctx.params.get("jobs")):
                return super().invoke(ctx)
        except ProfHMError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            if error.filename is None:  # as when the disk is full
                raise click.ClickException(error.strerror or str(error)) from error
            cause = f"{error.filename}: {error.strerror}"
            raise click.ClickException(f"{cause}; check the path") from error
        except MemoryError as error:
            raise click.ClickException("out of memory; select fewer histograms with -w") from error
        except KeyboardInterrupt:
            click.echo("Interrupted. Results written before are as they were.", err=True)
            ctx.exit(130)


def _remember(ctx: click.Context, param: click.Parameter, value: bool) -> None:
    ctx.meta[str(param.name)] = value


def _completed(flag: str, options: dict[str, click.Option], ctx: click.Context) -> str:
    found = {options[long]: long for long in options if long.startswith(flag)}
    found = {p: long for p, long in found.items() if not isinstance(p, Extra)} or found
    if flag in options or not found:
        return flag
    if len(found) > 1:
        raise click.UsageError(f"{flag} could be {' or '.join(sorted(found.values()))}", ctx)
    return found.popitem()[1]


def define(name: str, example: str) -> Callable[[Callable[..., Any]], click.Command]:
    """Make a command whose help ends in an example."""
    return click.command(name, cls=Command, epilog=f"\b\nExample:\n  prof-hm-{name} {example}")


def given(*names: str) -> list[str]:
    """Return the flags, among the named options, that the user typed."""
    ctx = click.get_current_context()
    source, typed = ctx.get_parameter_source, click.core.ParameterSource.COMMANDLINE
    named = (p for p in ctx.command.params if p.name in names)
    return [max(p.opts, key=len) for p in named if source(str(p.name)) is typed]
