"""An image in a figure, without the resampling that makes matplotlib's own slow."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.transforms import Affine2D

_SHARP = 200  # pixels; some PDF viewers blur a smaller image


class Pixels(Artist):
    """Rows of RGBA bytes, from the bottom up, between the lower left and upper right corners."""

    zorder = 0.5

    def __init__(self, image: Any, corners: Any) -> None:
        super().__init__()
        self.image, self.corners = np.ascontiguousarray(image), corners

    def draw(self, renderer: Any) -> None:
        ends, own = self.get_transform().transform(self.corners), self.image.shape[1::-1]
        scaled = renderer.option_scale_image()
        ends = ends if scaled else np.round(ends)
        size = ends[1] - ends[0]
        counts = [n * -(-_SHARP // n) for n in own] if scaled else np.maximum(size, 1).astype(int)
        x, y = (
            ((np.arange(m) + 0.5) * n / m).astype(int) for n, m in zip(own, counts, strict=True)
        )
        image = self.image.view(np.uint32).take(y, axis=0).take(x, axis=1).view(np.uint8)
        pen = renderer.new_gc()
        renderer.draw_image(pen, *ends[0], image, *[Affine2D().scale(*size)] * scaled)
        pen.restore()
