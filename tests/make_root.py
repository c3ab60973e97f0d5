"""Run this in ``tests/data`` to write ``fills.root`` with the real ROOT."""

import numpy as np

EDGES = np.array([0, 0.5, 1, 3, 7.0])


def fills():
    """Return x, y and a weight for each event."""
    i = np.arange(300)
    return 7.5 * (i * 0.618 % 1) ** 2, np.sin(i) + 2, 1 + 0.8 * np.cos(3 * i)


if __name__ == "__main__":
    import ROOT

    file = ROOT.TFile("fills.root", "recreate")
    names = ("weighted", "scaled", "density", "set")
    weighted, scaled, density, by_hand = (ROOT.TH1D(name, "", 4, EDGES) for name in names)
    plain, profile = ROOT.TH1F("plain", "", 4, EDGES), ROOT.TProfile("profile", "", 4, EDGES)
    plane = ROOT.TH2D("plane", "", 4, EDGES, 2, 0, 4)
    for x, y, w in zip(*fills(), strict=True):
        plain.Fill(x)
        profile.Fill(x, y, w)
        plane.Fill(x, y, w)
        weighted.Fill(x, w)
        scaled.Fill(x, 8 * w)
        density.Fill(x, w)
    scaled.Scale(1 / 8)
    density.Scale(1, "width")
    for i in range(1, 5):
        by_hand.SetBinContent(i, density.GetBinContent(i))
        by_hand.SetBinError(i, density.GetBinError(i))
    projected = plane.ProjectionX("projected")
    file.Write()
