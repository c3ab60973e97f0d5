"""Tune Monte Carlo event generators. docs/python-api.md shows these names at work.

``__init__.pyi`` lists them. They are imported on first use, so that a command starts at once.
"""

from types import FunctionType
from typing import Any

import lazy_loader

from prof_hm.core.version import VERSION as __version__

_load, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ += ["__version__"]


def __getattr__(name: str) -> Any:
    found = _load(name)
    if isinstance(found, FunctionType):
        from prof_hm._arguments import checked

        found = globals()[name] = checked(found)
    return found


def __dir__() -> list[str]:
    return __all__
