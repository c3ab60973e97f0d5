"""The run directories that a tune proposes."""

from pathlib import Path

from prof_hm.design.for_tune import NextRuns
from prof_hm.formats.files import PathLike
from prof_hm.formats.proposals import propose
from prof_hm.formats.run_writer import Layout, number_after
from prof_hm.results.tune import identity_of


def save_next_runs(runs: NextRuns, directory: PathLike, layout: Layout | None = None) -> list[str]:
    """Write a tune's next runs, in place of earlier ones that nobody has used.

    Parameters
    ----------
    runs, directory
        What `next_runs` returned, and where to write a folder for each.
    layout
        The templates to fill, and the name of the parameter file.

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
    earlier = runs.tune.model.runs
    first = number_after(earlier.names if earlier else ())
    return propose(Path(directory), runs.points, layout or Layout(), first, identity_of(runs.tune))
