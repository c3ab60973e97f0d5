"""Find the training runs of a classic ipol file, which does not hold them."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from prof_hm.core.binning import split_variation
from prof_hm.formats.files import PathLike
from prof_hm.formats.moved_inputs import located
from prof_hm.formats.runs import load_runs
from prof_hm.surrogates.model import Model


def with_runs(model: Model, runs: PathLike | None = None, pname: str | None = None) -> Model:
    """Give a classic model its training runs. `validate` and `closure` do so themselves.

    Parameters
    ----------
    model
        A model. One that holds its runs is returned as it is.
    runs, pname
        The runs directory and each run's parameter file, if they are not as the ipol file says.

    Returns
    -------
    Model
        Its ``runs`` are None if they were not found.

    Examples
    --------
    >>> prof_hm.with_runs("classic.dat").runs
    <Runs: 40 runs of 2 parameters, 18 bins in 3 histograms>
    """
    if model.runs is not None:
        return model
    stored = model.origin.get("data_dir", "")
    file = next(iter(model.origin.get("files", ())), ".")
    source = runs or located(stored, file)
    added = [located(directory, file) for directory in model.origin.get("added", ())]
    if not all(map(os.path.exists, [source, *added])):
        return model
    from prof_hm.surrogates.training import train

    names = model.origin.get("run_names", ())
    folders = [x if Path(source, x).is_dir() else split_variation(x)[0] for x in names]
    folders = folders if Path(source).is_dir() else names
    read = load_runs(
        source,
        add=added,
        paths=model.binning.paths,
        pname=pname or model.origin.get("pname", "params.dat"),
        only=[name for name in folders if not (added and "/" in name)] or None,
    )
    if added or read.reweighting:
        read = read.take(np.isin(read.names, names))
        if len(read) < len(names):
            return model
    again = train(read.on(model.binning), model.recipe)
    # Other runs may have taken their place. Another program's fit cannot always be repeated to
    # tell, so it is only checked if its runs were found elsewhere, by their name.
    if not runs and (source != stored or model.origin.get("command")):
        point = (model.space.low + model.space.high) / 2
        now, then = again.predict(point).mean, model.predict(point).mean
        if not np.allclose(now, then, rtol=1e-4, atol=0, equal_nan=True):
            return model
    return replace(model, training=again.training)
