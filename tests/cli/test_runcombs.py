from pathlib import Path

from helpers import cli, refusal

import prof_hm


def test_runcombs_feed_ipol(toy):
    cli("runcombs", toy / "mc", "0:1", "5:3")
    lines = [line.split() for line in Path("runcombs.dat").read_text().splitlines()]
    assert list(map(len, lines)) == [40, 35, 35, 35]
    cli("ipol", toy / "mc", "--rc", "runcombs.dat:2", "--summ", "third\nline")
    model = prof_hm.load_ipol("ipol.dat")
    assert (list(model.runs.names), model.origin["summary"]) == (lines[2], "third line")
    assert "at most 1" in refusal("runcombs", toy / "mc", "0:2")
    assert "Held-out error ratio" in cli("ipol", toy / "mc", "--split", 0.25).output
