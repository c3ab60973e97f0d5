"""What the earlier waves' runs are worth to a later wave's emulator, inside a small region."""

import numpy as np
from toys import smooth

import prof_hm

NEW, EARLIER = 30, 120


def main() -> None:
    rng = np.random.default_rng(0)
    for dimension, half in ((3, 0.05), (8, 0.12)):
        toy, centre = (
            smooth(dimension, 2, 6, bend=0.3, noise=0.003),
            rng.uniform(0.3, 0.7, dimension),
        )
        earlier = rng.random((EARLIER, dimension))
        new, test = (centre + half * rng.uniform(-1, 1, (n, dimension)) for n in (NEW, 200))
        for points in (new, np.vstack([new, earlier])):
            found, true = (
                prof_hm.train(toy.runs(rng, points), jobs=1).predict(test),
                toy.function(test),
            )
            miss, stated = np.mean((found.mean / true - 1) ** 2), np.mean(found.variance / true**2)
            print(
                f"{dimension} parameters, {len(points)} runs: "
                f"error {miss**0.5:.3%}, stated {stated**0.5:.3%}"
            )


if __name__ == "__main__":
    main()
