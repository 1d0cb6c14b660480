"""The best closed outline around a point, by dynamic programming along rays."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from neurules.learners.cells.images import Mask, Pixels

RAYS = 72
RAY_LENGTH = 80
USUAL_RADIUS = 30
EDGE_WORTH = 8.0
HALF_EDGE = 2.0
BEND_COST = 1.2


def best_outline(evidence: Pixels, colours: Pixels, trust: Pixels, centre: tuple[float, float]) -> Mask:
    """The smooth region, all in sight of `centre`, that holds the most `evidence` and ends on edges.

    `evidence` is positive where a pixel looks like the cell. An edge is a change in `colours`, and counts
    by `trust`, from 0 to 1. Being smooth, the outline cuts across the red cells that touch a white one.
    """
    angles, radii = np.arange(RAYS) * 2 * np.pi / RAYS, np.arange(RAY_LENGTH)
    rays = np.array(
        [centre[0] + np.outer(np.sin(angles), radii), centre[1] + np.outer(np.cos(angles), radii)]
    )

    def along_rays(plane: Pixels, mode: str = "nearest") -> Pixels:
        return np.asarray(ndimage.map_coordinates(plane, rays, order=1, mode=mode, cval=-1))

    change = np.linalg.norm(
        [np.gradient(along_rays(plane), axis=1) for plane in colours.transpose(2, 0, 1)], axis=0
    )
    enclosed = np.cumsum(along_rays(evidence, "constant") * radii / USUAL_RADIUS, axis=1)
    reach = _best_path(enclosed + EDGE_WORTH * change / (change + HALF_EDGE) * along_rays(trust))
    rows, columns = np.indices(evidence.shape) - np.reshape(centre, (2, 1, 1))
    return np.asarray(
        np.hypot(rows, columns) <= np.interp(np.arctan2(rows, columns), angles, reach, period=2 * np.pi)
    )


def _best_path(worth: Pixels) -> Pixels:
    """A radius for each ray. The path goes round twice, so that its middle lap closes on itself."""
    radii = np.arange(RAY_LENGTH)
    bend = BEND_COST * (radii[:, None] - radii) ** 2
    total, came_from = np.zeros(RAY_LENGTH), []
    for ray in range(-RAYS // 2, RAYS + RAYS // 2):
        options = total - bend
        came_from.append(options.argmax(axis=1))
        total = options[radii, came_from[-1]] + worth[ray % RAYS]
    path = [int(total.argmax())]
    for step in came_from[:0:-1]:
        path.append(int(step[path[-1]]))
    return np.asarray(ndimage.gaussian_filter1d(np.array(path[::-1], float), 1)[RAYS // 2 : RAYS // 2 + RAYS])
