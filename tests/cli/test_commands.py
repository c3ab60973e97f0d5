import subprocess
import sys

import pytest
from helpers import ROOT, cli, load, write

from prof_hm.cli import COMMANDS, group
from prof_hm.likelihood import likelihood, objective
from prof_hm.matching import settings as matching
from prof_hm.surrogates import FAMILIES, recipe


def test_prefixes_belong_to_professors_flags(toy):
    cli(
        "tune",
        "--min",
        toy / "ipol.dat",
        f"--data={toy / 'ref'}",
        "--w",
        write("--w.txt", "/TOY 1"),
        "--st",
        1,
    )
    assert load("tunes/results.json")["minos"]
    assert "could be" in cli("tune", "--max", 1, code=2).output
    assert "--gof-name" in cli("tune", "--gof-name", "chi2", code=2).output


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_script_an_example_and_a_line_in_the_manual(name):
    assert f"prof-hm-{name} " in cli(name, "--help").output.rpartition("Example:")[2]
    assert f'main("{name}")' in (ROOT / f"bin/prof-hm-{name}").read_text()
    assert f"bin/prof-hm-{name}\n" in (ROOT / "setup.cfg").read_text()
    assert f"`{name}" in (ROOT / "docs/commands.md").read_text()


def test_help_gives_defaults_and_bounds_in_words_and_cuts_nothing_short():
    said = {name: " ".join(cli(name, "--help").output.split()) for name in COMMANDS}
    for text in said.values():
        assert not any(odd in text for odd in ("None", "<=", "x>", "RANGE ", "] [def", "] [range"))
    assert "-1 keeps all. [default: -1]" in said["ipol"]
    assert "[default: 0.2; range: above 0 to below 1]" in said["ipol"]
    assert "-n, --count N Use only" in said["closure"]
    assert "[default: all; range: 1 to 1,000,000]" in said["closure"]
    assert "or 'all'. Repeatable." in said["tune"]
    assert "..." not in cli("--help").output.partition("Commands:")[2]


def test_help_loads_no_numerics():
    code = (
        "import sys; from prof_hm.cli import group; group(['--help'], standalone_mode=False); "
        "assert 'numpy' not in sys.modules"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode
        == 0
    )


def test_the_choices_of_options_are_the_librarys():
    known = {
        ("tune", "method"): likelihood.METHODS,
        ("tune", "variance"): objective.VARIANCES,
        ("tune", "function"): objective.GOF_FUNCTIONS,
        ("ipol", "surrogate"): FAMILIES.keys() - {"custom", "apprentice"},
        ("ipol", "ierr"): recipe.ERROR_MODELS,
        ("ipol", "penalty"): recipe.PENALTIES,
        ("match", "measure"): matching.RULES,
        ("match", "outputs"): matching.OUTPUTS,
    }
    for (command, name), choices in known.items():
        (option,) = (p for p in group.get_command(None, command).params if p.name == name)
        assert set(option.type.choices) == set(choices)


@pytest.mark.parametrize("command", ["match", "posterior", "tune-nest", "weights", "eigentunes"])
def test_a_second_folder_among_the_ipol_files_is_refused(command, toy):
    tune = ["-m", toy / "tunes"] * (command == "eigentunes")
    said = cli(command, toy / "ipol.dat", toy / "ref", toy / "mc", *tune, code=2).output
    assert "mc is a directory, not an ipol file" in said


def test_a_stored_tune_keeps_its_ipol_file_when_only_the_data_are_given(toy):
    write("ipol.dat", (toy / "classic.dat").read_bytes())
    cli("eigentunes", toy / "ref", "-m", toy / "tunes")
    assert str(toy / "ipol.dat") in load("valley/Eigentunes_cl68.json")["inputs"]


def test_a_typed_zero_is_not_replaced_by_the_stored_tunes_value(toy):
    cli("tune", toy / "ipol.dat", "-d", toy / "ref", "--theory-error", 5)
    said = cli("posterior", "-m", "tunes", "--theory-error", 0, "--no-plots", code=1).output
    assert "but these inputs give" in said


def test_a_full_disk_is_named(toy, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("prof_hm.load_ipol", full)
    assert cli("ls", code=1).output == "Error: No space left on device\n"
