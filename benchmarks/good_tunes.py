"""Does the default region hold the tunes that real runs show to be good?

    python benchmarks/good_tunes.py DATA WEIGHTS --ipol IFILE ... --tunes TUNE ...

Each emulator is matched by itself. A tune's figure is its implausibility over the cutoff, so one
above 1 is ruled out. The tunes should come from other runs than the emulators.
"""

import argparse

import prof_hm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "weights"):
        parser.add_argument(name)
    for name in ("--ipol", "--tunes"):
        parser.add_argument(name, nargs="+", required=True)
    given = parser.parse_args()
    tunes = [prof_hm.read_tune(path).parameters for path in given.tunes]
    for file in given.ipol:
        model = prof_hm.load_ipol(file)
        found = prof_hm.match(model, prof_hm.target(model, given.data, given.weights))
        verdicts = map(found.region.judge, tunes)
        print(
            f"{file}: volume {found.volume:.1e}, {len(found.raised)} bins raised; tunes at",
            *(f"{x['implausibility'] / x['cutoff']:.2f}" for x in verdicts),
        )


if __name__ == "__main__":
    main()
