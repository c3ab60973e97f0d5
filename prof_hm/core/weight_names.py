"""What the names of a generator's weights say: which PDF member each is, and of which kind.

ATLAS writes ``MUR0.5_MUF1_PDF261000`` and Sherpa ``MUR=0.5__MUF=1__LHAPDF=261000``, for scale and
PDF variations alike, so a pattern easily catches both.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.variations import Group

_MEMBER = re.compile(
    r"(.*(?:(?<!nn)(?<!hera)pdf|member|mem)(?:set|id)?[\s=_:]*)(\d+)(?![\da-z])(.*)", re.I
)
_MEMBER_OF_NAMED_SET = re.compile(
    r"(.*(?:pdf|ct\d|cteq|msht|mmht|mstw).*[/_:])(?<!as_)(\d+)()", re.I
)
_MATRIX_ELEMENT_ONLY = re.compile(r"ME_ONLY|\bME\.MU")
_ROUND = 10  # LHAPDF numbers each set that has errors from a multiple of this
_NEXT_SET = 20  # a larger step between a group's LHAPDF IDs leads to another set
_CT_SETS = (range(10100, 12000), range(13000, 16000))  # CTEQ6.1 to CT18, which are at 90%


def pdf_member(name: str) -> tuple[str, int] | None:
    """Return a weight's kind, which is its name without the PDF's number, and that number."""
    if found := _MEMBER.fullmatch(name) or _MEMBER_OF_NAMED_SET.fullmatch(name):
        return f"{found[1]}*{found[3]}", int(found[2])
    return None


def may_need(group: Group, name: str) -> bool:
    """Tell whether a weight is a group's member, or may be member 0 of the group's PDF set."""
    found = None if group.combination == "envelope" else pdf_member(name)
    if not found or found[1] % _ROUND:
        return group.holds(name)
    start, end = found[0].rsplit("*", 1)
    next_member = f"{start}{found[1] + 1:0{len(name) - len(start + end)}}{end}"
    return group.holds(name) or group.holds(next_member)


def resolve(
    groups: Sequence[Group], weights: Sequence[str], notes: list[Note]
) -> dict[Group, list[str]]:
    """Return each group's members among the runs' ``weights``, which are in natural order.

    A PDF set's member 0 becomes its group's ``central``, and is not among the members.
    """
    found: dict[Group, list[str]] = {}
    spare = {name for name in weights if not any(group.holds(name) for group in groups)}
    for group in groups:
        if not (names := list(filter(group.holds, weights))):
            there = listing(weights, 12) or "no weight variations"
            raise InputError(
                f"variation group {group.name}: {group.pattern} matches no weight; "
                f"the runs have {there}"
            )
        doubts: list[str] = []
        if group.combination == "envelope":
            doubts += _doubts_of_envelope(names)
        elif len(names) > 1 and all(map(pdf_member, names)):
            group = _pdf_set(group, names, weights, spare, doubts)
        names = [name for name in names if name != group.central]
        for other, theirs in found.items():
            if shared := [name for name in names if name in theirs]:
                doubts.append(f"shares {listing(shared)} with group {other.name}: counted twice")
        notes += [caution("variation group", group.name, doubt) for doubt in doubts]
        found[group] = names
    return found


def _doubts_of_envelope(names: Sequence[str]) -> list[str]:
    doubts, members = [], [found for name in names if (found := pdf_member(name))]
    numbers = [number for _, number in members]
    if len({kind for kind, _ in members}) > 1 and len(set(numbers)) > 1:
        doubts.append(
            "mixes scale and PDF weights; for the scales alone, end its pattern with the nominal "
            f"PDF, as in *{max(numbers, key=numbers.count)}"
        )
    if len({bool(_MATRIX_ELEMENT_ONLY.search(name)) for name in names}) > 1:
        doubts.append("mixes matrix-element-only weights with full ones; take one kind only")
    return doubts


def _pdf_set(
    group: Group, names: list[str], weights: Sequence[str], spare: set[str], doubts: list[str]
) -> Group:
    """Check that weights are one PDF set; return their group with its member 0 and its level."""
    known = {name: found for name in weights if (found := pdf_member(name))}
    kinds, numbers = [known[n][0] for n in names], sorted({known[n][1] for n in names})
    if len(numbers) == 1:
        return group  # one PDF throughout, so it is something else that varies
    kind, steps = max(kinds, key=kinds.count), [b - a for a, b in pairwise(numbers)]
    if others := [name for name in names if known[name][0] != kind]:
        raise InputError(
            f"variation group {group.name}: {group.pattern} mixes the PDF members {kind} with "
            f"weights of another kind, {listing(others)}; write a pattern that fits only the first"
        )
    if min(steps) > _NEXT_SET:
        return group  # the central members of several sets
    if max(steps) > _NEXT_SET:
        raise InputError(
            f"variation group {group.name}: {group.pattern} fits more than one PDF set, from "
            f"{names[0]} to {names[-1]}; make a group of each"
        )
    siblings = {number: name for name, (its, number) in known.items() if its == kind}
    zero = numbers[0] - numbers[0] % _ROUND
    starts_set = numbers[0] - zero <= 1 and zero - 1 not in siblings
    central = siblings.get(zero, "") if starts_set else ""
    beside = (siblings.get(number, "") for number in (numbers[0] - 1, numbers[-1] + 1))
    if left := [name for name in beside if name in spare and name != central]:
        doubts.append(f"leaves out {listing(left)}, which is next to its members")
    # Scale weights carry the number of the nominal PDF.
    is_nominal = starts_set and any(number == zero for _, number in known.values())
    if group.combination == "symmetric" and not (central or is_nominal):
        doubts.append(
            "has no member 0, so it is measured from the nominal weight; its error is too large "
            "unless that is this set's member 0"
        )
    at_90 = group.combination != "replicas" and any(numbers[0] in ids for ids in _CT_SETS)
    return replace(group, central=central, level=group.level or 90 * at_90)
