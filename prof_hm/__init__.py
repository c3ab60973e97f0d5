"""Tune Monte Carlo event generators. docs/python-api.md shows these names at work.

They are imported on first use, so that the command line starts at once.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from prof_hm.core.version import VERSION as __version__

if TYPE_CHECKING:
    from prof_hm.api import (
        RIVET,
        closure,
        load_data,
        load_ipol,
        load_runs,
        load_weights,
        make_runs,
        predict,
        target,
    )
    from prof_hm.campaign.config import read_config
    from prof_hm.campaign.driver import plan_campaign, run_campaign
    from prof_hm.campaign.status import campaign_status
    from prof_hm.core.binning import Axis
    from prof_hm.core.errors import FitError, InputError, ProfHMError
    from prof_hm.core.histogram import Histogram
    from prof_hm.core.space import Limits
    from prof_hm.core.variations import Group
    from prof_hm.core.whole import declare
    from prof_hm.design.space_filling import Sampler, sample
    from prof_hm.formats.histograms import read_histograms
    from prof_hm.formats.parameters import read_limits, read_parameters
    from prof_hm.formats.ranges import read_ranges
    from prof_hm.formats.results import read_tune
    from prof_hm.formats.run_writer import Layout, append_runs
    from prof_hm.formats.templates import Template
    from prof_hm.formats.yoda_library import to_yoda
    from prof_hm.formats.yoda_text import write_yoda
    from prof_hm.likelihood.discrepancy import Discrepancy
    from prof_hm.likelihood.objective import Goodness
    from prof_hm.likelihood.validation import validate
    from prof_hm.matching.implausibility import Rule
    from prof_hm.matching.match import Matching, match
    from prof_hm.plots.report import write_report
    from prof_hm.results.match import save_match, save_next_wave
    from prof_hm.results.problem import load_tune
    from prof_hm.results.region import load_region
    from prof_hm.results.tune import save_eigentunes, save_tune
    from prof_hm.surrogates.cross_validation import cross_validate
    from prof_hm.surrogates.model import Model, Recipe
    from prof_hm.surrogates.protocol import Prediction, SimpleSurrogate, Surrogate
    from prof_hm.surrogates.storage import save_model
    from prof_hm.surrogates.training import train, train_with
    from prof_hm.tuning.bootstrap import bootstrap
    from prof_hm.tuning.compare import compare
    from prof_hm.tuning.eigentunes import eigentunes
    from prof_hm.tuning.nested import Nesting, nested_sampling
    from prof_hm.tuning.tune import Search, tune

_HOMES = {
    "design.space_filling": "Sampler sample",
    "formats.ranges": "read_ranges",
    "surrogates.cross_validation": "cross_validate",
    "tuning.bootstrap": "bootstrap",
    "tuning.nested": "Nesting nested_sampling",
    "api": "RIVET closure load_data load_ipol load_runs load_weights make_runs predict target",
    "core.binning": "Axis",
    "core.errors": "FitError InputError ProfHMError",
    "core.histogram": "Histogram",
    "core.space": "Limits",
    "core.variations": "Group",
    "core.whole": "declare",
    "formats.histograms": "read_histograms",
    "formats.parameters": "read_limits read_parameters",
    "formats.run_writer": "Layout append_runs",
    "formats.templates": "Template",
    "formats.yoda_library": "to_yoda",
    "formats.yoda_text": "write_yoda",
    "likelihood.discrepancy": "Discrepancy",
    "matching.implausibility": "Rule",
    "matching.match": "Matching match",
    "results.match": "save_match save_next_wave",
    "results.region": "load_region",
    "plots.report": "write_report",
    "results.problem": "load_tune",
    "campaign.config": "read_config",
    "campaign.driver": "plan_campaign run_campaign",
    "campaign.status": "campaign_status",
    "tuning.compare": "compare",
    "formats.results": "read_tune",
    "surrogates.model": "Model Recipe",
    "surrogates.protocol": "Prediction SimpleSurrogate Surrogate",
    "surrogates.storage": "save_model",
    "surrogates.training": "train train_with",
    "likelihood.validation": "validate",
    "tuning.eigentunes": "eigentunes",
    "likelihood.objective": "Goodness",
    "results.tune": "save_eigentunes save_tune",
    "tuning.tune": "Search tune",
}

__all__ = [
    "RIVET",
    "Axis",
    "Discrepancy",
    "FitError",
    "Goodness",
    "Group",
    "Histogram",
    "InputError",
    "Layout",
    "Limits",
    "Matching",
    "Model",
    "Nesting",
    "Prediction",
    "ProfHMError",
    "Recipe",
    "Rule",
    "Sampler",
    "Search",
    "SimpleSurrogate",
    "Surrogate",
    "Template",
    "__version__",
    "append_runs",
    "bootstrap",
    "campaign_status",
    "closure",
    "compare",
    "cross_validate",
    "declare",
    "eigentunes",
    "load_data",
    "load_ipol",
    "load_region",
    "load_runs",
    "load_tune",
    "load_weights",
    "make_runs",
    "match",
    "nested_sampling",
    "plan_campaign",
    "predict",
    "read_config",
    "read_histograms",
    "read_limits",
    "read_parameters",
    "read_ranges",
    "read_tune",
    "run_campaign",
    "sample",
    "save_eigentunes",
    "save_match",
    "save_model",
    "save_next_wave",
    "save_tune",
    "target",
    "to_yoda",
    "train",
    "train_with",
    "tune",
    "validate",
    "write_report",
    "write_yoda",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
