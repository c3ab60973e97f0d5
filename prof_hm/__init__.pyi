"""The public names. Each is imported on first use, from the module that is given here."""

from .api import (
    RIVET as RIVET,
    load_data as load_data,
    load_ipol as load_ipol,
    make_runs as make_runs,
    target as target,
)
from .campaign.config import read_config as read_config
from .campaign.driver import run_campaign as run_campaign
from .campaign.plan import plan_campaign as plan_campaign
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
from .core.priors import Priors as Priors
from .core.ranges import Range as Range
from .core.runs import Runs as Runs, declare as declare
from .core.space import Limits as Limits
from .core.target import Reference as Reference, Target as Target
from .core.variations import Group as Group
from .core.weights import Weights as Weights
from .design.scan import write_scan as write_scan
from .design.space_filling import Sampler as Sampler, sample as sample
from .design.stages import Stages as Stages, propose_stages as propose_stages
from .formats.bundled import demo_inputs as demo_inputs
from .formats.histograms import read_histograms as read_histograms
from .formats.parameters import read_limits as read_limits, read_parameters as read_parameters
from .formats.priors import load_priors as load_priors
from .formats.ranges import read_ranges as read_ranges
from .formats.results import StoredTune as StoredTune, read_tune as read_tune
from .formats.reweight import Reweight as Reweight
from .formats.run_lists import save_run_lists as save_run_lists
from .formats.run_writer import (
    Layout as Layout,
    append_runs as append_runs,
    extend_runs as extend_runs,
)
from .formats.runs import load_runs as load_runs
from .formats.templates import Template as Template
from .formats.weights import load_weights as load_weights
from .formats.yoda_library import to_yoda as to_yoda
from .formats.yoda_text import write_yoda as write_yoda
from .likelihood.discrepancy import Discrepancy as Discrepancy
from .likelihood.objective import Goodness as Goodness
from .likelihood.validation import Validation as Validation, validate as validate
from .matching.match import Match as Match, match as match
from .matching.region import Region as Region
from .matching.scan import DiscrepancyScan as DiscrepancyScan, scan_discrepancy as scan_discrepancy
from .matching.settings import Matching as Matching, Rule as Rule
from .matching.wave import Wave as Wave
from .plots.checks import (
    save_cross_validation as save_cross_validation,
    save_residuals as save_residuals,
    save_validation as save_validation,
)
from .plots.discrepancy import save_discrepancy_scan as save_discrepancy_scan
from .plots.posterior import save_posterior as save_posterior
from .plots.publication import save_publication as save_publication
from .plots.replicas import (
    save_bootstrap as save_bootstrap,
    save_replica_errors as save_replica_errors,
)
from .plots.report import write_report as write_report
from .plots.surveys import (
    plot_space as plot_space,
    save_envelopes as save_envelopes,
    save_sensitivities as save_sensitivities,
)
from .plots.variations import save_variations as save_variations
from .plots.verification import save_verification as save_verification
from .plots.weights import save_weighing as save_weighing
from .results.closure import Closure as Closure, closure as closure, save_closure as save_closure
from .results.compare import compare as compare
from .results.eigentunes import save_eigentunes as save_eigentunes
from .results.envelopes import Envelopes as Envelopes, envelopes as envelopes
from .results.match import save_match as save_match, save_next_wave as save_next_wave
from .results.nested import save_nested as save_nested
from .results.prediction import (
    Predicted as Predicted,
    Sensitivities as Sensitivities,
    predict as predict,
    save_prediction as save_prediction,
    sensitivities as sensitivities,
)
from .results.problem import Problem as Problem
from .results.publication import Publication as Publication, publish as publish
from .results.region import load_region as load_region, with_reused as with_reused
from .results.replicas import ReplicaErrors as ReplicaErrors, replica_errors as replica_errors
from .results.stages import save_stages as save_stages
from .results.tune import load_tune as load_tune, save_tune as save_tune
from .results.variations import Variations as Variations, variations as variations
from .results.verify import Verification as Verification, verify as verify
from .results.weights import Weighing as Weighing, weigh as weigh
from .surrogates.cross_validation import (
    CrossValidation as CrossValidation,
    cross_validate as cross_validate,
)
from .surrogates.custom.family import train_with as train_with
from .surrogates.model import Model as Model
from .surrogates.protocol import (
    Prediction as Prediction,
    SimpleSurrogate as SimpleSurrogate,
    Surrogate as Surrogate,
)
from .surrogates.recipe import Recipe as Recipe
from .surrogates.recovery import with_runs as with_runs
from .surrogates.residuals import Residuals as Residuals, residuals as residuals
from .surrogates.storage import save_model as save_model
from .surrogates.training import train as train
from .tuning.bootstrap import Replicas as Replicas, bootstrap as bootstrap
from .tuning.eigentunes import Eigentune as Eigentune, eigentunes as eigentunes
from .tuning.fit import tune as tune
from .tuning.nested import Nested as Nested, Nesting as Nesting, nested_sampling as nested_sampling
from .tuning.posterior import Samples as Samples, posterior as posterior
from .tuning.profiles import Profile as Profile, profile as profile
from .tuning.solution import Search as Search
from .tuning.tune import Tune as Tune

__version__: str
from .design.for_tune import NextRuns as NextRuns, next_runs as next_runs
from .results.next_runs import save_next_runs as save_next_runs
