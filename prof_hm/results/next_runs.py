"""The run directories that a tune proposes."""

from pathlib import Path

from prof_hm.design.for_tune import NextRuns
from prof_hm.formats.files import PathLike
from prof_hm.formats.proposals import propose
from prof_hm.formats.reweight import Room
from prof_hm.formats.run_writer import Layout
from prof_hm.results.run_numbers import first_unused
from prof_hm.results.tune import identity_of
from prof_hm.tuning.tune import solution_of


def save_next_runs(runs: NextRuns, directory: PathLike, layout: Layout | None = None) -> list[str]:
    """Write a tune's next runs, in place of earlier ones that nobody has used.

    Parameters
    ----------
    runs, directory
        What `next_runs` returned, and where to write a folder for each.
    layout
        The templates to fill, the name of the parameter file, and any reweighting.

    Returns
    -------
    list of str
        The new runs' names. They go on from the earlier runs', so that ``{N}`` in a template
        never repeats a random seed.

    Examples
    --------
    >>> prof_hm.save_next_runs(prof_hm.next_runs("tunes", 3), "tunes/next")
    ['0040', '0041', '0042']
    """
    first = first_unused([runs.tune.model])
    space, proposer = runs.tune.space, identity_of(runs.tune)
    room = Room.of_space(space, *solution_of(runs.tune).search.bounds(space))
    return propose(Path(directory), runs.points, layout or Layout(), first, proposer, room)
