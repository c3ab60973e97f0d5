"""Save a model as an ipol file, and load one of any program's. The family writes the body."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from threadpoolctl import threadpool_limits

from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.whole import whole_notes
from prof_hm.formats import ipol
from prof_hm.formats.approximations import is_json
from prof_hm.formats.files import PathLike, digest, intact
from prof_hm.formats.outputs import write_file
from prof_hm.formats.records import Provenance, notes_of
from prof_hm.surrogates import FAMILIES
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.records import Stored, by_kind, read_stored
from prof_hm.surrogates.trained import Training
from prof_hm.surrogates.unseen_fit import with_unseen

_DAMAGED = "ipol file", "copy it again or run prof-hm-ipol again"


def save_model(model: Model, path: PathLike, provenance: Provenance | None = None) -> None:
    """Write an ipol file. A classic model gives one that Professor reads.

    Parameters
    ----------
    model
        A model from `train`, or from one ipol file that is not classic. One from `train_with` is
        refused, since the file would have to hold your code; pickle it instead.
    path
        The file, which is compressed if its name ends in ``.gz``.
    provenance
        The seed and inputs to put on record; by default, those of the recipe and the runs.

    Examples
    --------
    >>> model = prof_hm.train(prof_hm.load_runs("mc"), prof_hm.Recipe("polynomial", 2))
    >>> prof_hm.save_model(model, "quadratic.dat")
    >>> prof_hm.load_ipol("quadratic.dat").recipe.order
    2
    """
    inputs = provenance.inputs if provenance else ()
    write_file(path, "ipol", format_model(model, provenance), inputs)


def format_model(model: Model, provenance: Provenance | None = None) -> Iterator[str]:
    """Return the text of an ipol file, piece by piece."""
    training = model.training
    if training is None or training.space is not model.space:
        raise InputError("only a whole model that prof_hm trained can be saved")
    provenance = provenance or Provenance(model.recipe.seed, training.runs.inputs)
    origin = {**training.runs.origin, **model.origin}
    own = {key: x for key, x in origin.items() if key in ("summary", "data_dir", "pname", "added")}
    own |= provenance.record("ipol", model.notes)
    own |= {"recipe": model.recipe, "levels": model.space.levels}
    own |= {"started_from": {"runs": count}} if (count := training.fit.started_from) else {}
    return training.fit.format(model, training, own)


def load_model(path: PathLike) -> Model:
    """Read an ipol file of any kind, or Apprentice's approximations."""
    if is_json(path):
        from prof_hm.surrogates.apprentice.family import read_model

        model = read_model(path)
        header = {"DataFormat": model.recipe.surrogate, "ParamNames": " ".join(model.space.names)}
        return replace(model, origin={"header": header, "files": {str(path): digest(path)}})
    with intact(path, *_DAMAGED), threadpool_limits(1):
        file = ipol.open_ipol(path)
        header, own = file.header, file.own
        # Another program's file names no family, but its layout does.
        layout = header["DataFormat"].split()[0]
        readers = (name for name in FAMILIES if Recipe(name).family.data_format == layout)
        name = own["recipe"]["surrogate"] if own else next(readers)
        if name not in FAMILIES:
            raise InputError(f"{path}: this prof_hm has no {name} surrogate; upgrade prof_hm")
        model = Recipe(name).family.read(file)
        notes = notes_of(own) if own else model.notes
        if model.training and own["format_version"] < 3:
            notes += _too_sure(model.training)
        if model.runs and "levels" not in own:
            notes += tuple(whole_notes(model.runs))
    origin = {
        "summary": header.get("Summary", ""),
        "data_dir": header.get("DataDir", ""),
        "pname": own.get("pname", "params.dat"),
        "added": own.get("added", ()),
        "command": own.get("command", ""),
        "run_names": tuple(header.get("Runs", "").split()),
        "header": {key: value for key, value in header.items() if key != ipol.OWN_KEY},
        "files": {str(path): digest(path)},
    }
    return replace(model, notes=notes, origin=origin)


def load_stored(source: Model | PathLike) -> Stored | None:
    """Return the runs and the fit of a model, or of a file without making its model.

    None if there is nothing that a training could start from.
    """
    if isinstance(source, Model):
        if not (own := source.training) or not own.fit.can_start:
            return None
        return Stored(own.runs, source.recipe, by_kind(own.fit.records()))
    if is_json(source):
        return None
    with intact(source, *_DAMAGED):
        file = ipol.open_ipol(source)
        return read_stored(file) if file.header["DataFormat"] != ipol.CLASSIC_FORMAT else None


def with_their_errors(files: Sequence[str]) -> list[list[str]]:
    """List each file of values, followed by Apprentice's file of its errors if that is there."""
    from prof_hm.surrogates.apprentice.error_files import file_groups

    models = [load_model(file) if len(files) > 1 and is_json(file) else None for file in files]
    return [[files[i] for i in group] for group in file_groups(models)]


def _too_sure(training: Training) -> tuple[Note, ...]:
    """Warn if a file of format 1 or 2, which predicts as it did, lacks variance that it needs."""
    lacking = [note.name for note in with_unseen(training, training.spots).notes]
    reason = (
        "the runs leave something unexplored or share their noise, which this older ipol file's "
        "errors do not cover; run prof-hm-ipol again"
    )
    return (caution("design", listing(lacking), reason),) if lacking else ()
