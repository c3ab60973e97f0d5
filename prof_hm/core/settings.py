"""Settings that are given by name, whichever group they belong to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from prof_hm.core.errors import InputError, suggestion


def setting_names(*groups: Any) -> list[str]:
    """List the fields that these dataclasses take."""
    return [one.name for group in groups for one in fields(group) if one.init]


def with_settings(settings: Mapping[str, Any], *groups: Any) -> list[Any]:
    """Return each dataclass with those of the settings that are its own, and refuse any other."""
    known = setting_names(*groups)
    for name in sorted(settings.keys() - known):
        hint = suggestion(name, known) or f"; the settings are {', '.join(known)}"
        raise InputError(f"there is no setting {name!r}{hint}")
    return [
        replace(group, **{name: settings[name] for name in settings.keys() & setting_names(group)})
        for group in groups
    ]
