"""The public names. Each is imported on first use, from the module that is given here."""

from .api import (
    RIVET as RIVET,
    closure as closure,
    load_data as load_data,
    load_ipol as load_ipol,
    load_runs as load_runs,
    load_weights as load_weights,
    make_runs as make_runs,
    predict as predict,
    target as target,
)
from .campaign.config import read_config as read_config
from .campaign.driver import plan_campaign as plan_campaign, run_campaign as run_campaign
from .campaign.status import campaign_status as campaign_status
from .core.binning import Axis as Axis
from .core.errors import (
    FitError as FitError,
    InputError as InputError,
    Note as Note,
    ProfHMError as ProfHMError,
    ProfHMWarning as ProfHMWarning,
)
from .core.histogram import Histogram as Histogram
from .core.space import Limits as Limits
from .core.variations import Group as Group
from .core.whole import declare as declare
from .design.space_filling import Sampler as Sampler, sample as sample
from .formats.histograms import read_histograms as read_histograms
from .formats.parameters import read_limits as read_limits, read_parameters as read_parameters
from .formats.ranges import read_ranges as read_ranges
from .formats.results import StoredTune as StoredTune, read_tune as read_tune
from .formats.run_writer import Layout as Layout, append_runs as append_runs
from .formats.templates import Template as Template
from .formats.yoda_library import to_yoda as to_yoda
from .formats.yoda_text import write_yoda as write_yoda
from .likelihood.discrepancy import Discrepancy as Discrepancy
from .likelihood.objective import Goodness as Goodness
from .likelihood.validation import validate as validate
from .matching.implausibility import Rule as Rule
from .matching.match import Matching as Matching, match as match
from .plots.report import write_report as write_report
from .results.compare import compare as compare
from .results.eigentunes import save_eigentunes as save_eigentunes
from .results.match import save_match as save_match, save_next_wave as save_next_wave
from .results.problem import Problem as Problem
from .results.region import load_region as load_region
from .results.tune import load_tune as load_tune, save_tune as save_tune
from .surrogates.cross_validation import cross_validate as cross_validate
from .surrogates.model import Model as Model, Recipe as Recipe
from .surrogates.protocol import (
    Prediction as Prediction,
    SimpleSurrogate as SimpleSurrogate,
    Surrogate as Surrogate,
)
from .surrogates.storage import save_model as save_model
from .surrogates.training import train as train, train_with as train_with
from .tuning.bootstrap import bootstrap as bootstrap
from .tuning.eigentunes import Eigentune as Eigentune, eigentunes as eigentunes
from .tuning.nested import Nesting as Nesting, nested_sampling as nested_sampling
from .tuning.solution import Search as Search
from .tuning.tune import Tune as Tune, tune as tune

__version__: str
