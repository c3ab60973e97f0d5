"""Settings that are given by name, whichever group they belong to."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from prof_hm.core.errors import require_among


def setting_names(*groups: Any) -> list[str]:
    """List the fields that these dataclasses take."""
    return [one.name for group in groups for one in fields(group) if one.init]


def with_settings(settings: Mapping[str, Any], *groups: Any) -> list[Any]:
    """Return each dataclass with those of the settings that are its own, and refuse any other."""
    known = setting_names(*groups)
    for name in sorted(settings):
        require_among(name, known, f"there is no setting {name!r}", "settings")
    return [
        replace(group, **{name: settings[name] for name in settings.keys() & setting_names(group)})
        for group in groups
    ]
