"""What ``app-tune2`` writes: ``minimum_LABEL.txt``, and its weights as ``weights_LABEL.txt``."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from prof_hm.core.errors import InputError, listing
from prof_hm.core.space import Limits
from prof_hm.formats.files import is_number, read_text
from prof_hm.formats.parameters import read_limits, read_parameters

OBJECTIVE, _COMMAND, _FREEDOM = (
    re.compile(f"^# *{line}".replace(" ", r"[^\S\n]"), re.MULTILINE)
    for line in (
        r"Objective value at best fit point: *(\S+)",
        r"Command line:(.*)",
        r"Degrees of freedom: *(-?\d{1,9})\b",
    )
)
_SWITCHES = ("-v", "--debug", "-f", "-p", "--plotvalley", "--no-check", "--log", "--computecov")
_SHORT = {"--errorapprox": "-e", "--limits": "-l"}


def minimum_in(directory: Path) -> list[Path]:
    """Return the one tune of Apprentice's in a directory, if it has any."""
    found = sorted(directory.glob("minimum_*.txt"))
    if len(found) > 1:
        names = listing([file.name for file in found])
        raise InputError(f"{directory}: holds several of Apprentice's tunes, {names}; name one")
    return found


def read_minimum(text: str, path: Path) -> dict[str, Any]:
    """Return the fields of a `StoredTune`, with the inputs that the command line in it names."""
    parameters = read_parameters(path)
    objective, freedom, command = (
        found[1] if (found := line.search(text)) else "" for line in (OBJECTIVE, _FREEDOM, _COMMAND)
    )
    options, arguments = _parsed(command.split()[1:])
    # The paths are from where the command ran, which its -o tells.
    depth = len(Path(options.get("-o", "tune")).parts)
    above = Path(os.path.abspath(path)).parents
    roots = [*above[depth : depth + 1], Path(), *above[:2]]

    def found_again(name: str) -> str:
        places = (os.path.relpath(root / name) for root in roots if os.path.exists(root / name))
        return name and next(places, name)

    weights, data, values = map(found_again, arguments) if len(arguments) == 3 else ("", "", "")
    errors, limits = (found_again(options.get(flag, "")) for flag in ("-e", "-l"))
    copy = path.with_name(path.name.replace("minimum_", "weights_", 1))
    weights = str(copy) if copy != path and os.path.isfile(copy) else weights
    bounds, fixed = _remarks(text, parameters)
    bounds |= read_limits(limits).bounds if os.path.isfile(limits) else {}
    bounds = {name: x for name, x in bounds.items() if name in parameters.keys() - fixed.keys()}
    return {
        "parameters": parameters,
        "gof": float(objective) if is_number(objective) else None,
        "ndof": int(freedom) if freedom else None,
        "limits": Limits(bounds, fixed, str(path)),
        "weights": read_text(weights) if os.path.isfile(weights) else "",
        "ipol_files": tuple(filter(None, (values, values and errors))),
        "data": data,
        "implied": {"apprentice_bins": True},
    }


def _parsed(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """Split a command line into its options' values, by their short flags, and its arguments."""
    options: dict[str, str] = {}
    arguments, rest = [], iter(words)
    for word in rest:
        if not word.startswith("-"):
            arguments.append(word)
        elif not any(switch.startswith(word) for switch in _SWITCHES):
            flag, value = word.partition("=")[::2] if word[1] == "-" else (word[:2], word[2:])
            flag = next((x for long, x in _SHORT.items() if long.startswith(flag)), flag)
            options[flag] = value or ("" if flag in _SWITCHES else next(rest, ""))
    return options, arguments


def _remarks(
    text: str, parameters: dict[str, float]
) -> tuple[dict[str, tuple[float, float]], dict[str, float]]:
    """Read the ranges and the fixed values from lines of ``name value # FIX [ low ... high ]``."""
    remarks: dict[str, list[str]] = defaultdict(list)
    for setting, _, remark in (line.partition("#") for line in text.splitlines()):
        for name in setting.split()[:1]:
            remarks[name] = remark.replace("[", " ").replace("]", " ").split()
    ends = {name: [float(x) for x in remarks[name] if is_number(x)] for name in parameters}
    bounds = {name: (x[0], x[1]) for name, x in ends.items() if len(x) == 2 and x[0] < x[1]}
    return bounds, {name: x for name, x in parameters.items() if "FIX" in remarks[name]}
