from helpers import ROOT

from prof_hm.cli import COMMANDS


def test_every_command_has_a_script_that_is_installed():
    scripts = {f"bin/prof-hm-{name}" for name in COMMANDS}
    assert scripts == {f"bin/{path.name}" for path in (ROOT / "bin").glob("prof-hm-*")}
    assert scripts <= set((ROOT / "setup.cfg").read_text().split())
