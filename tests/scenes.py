"""Generated scenes whose right answer is known, and the names of the public 2-D sets."""

import numpy as np

SHAPE_SETS = [
    *(
        "flame",
        "pathbased",
        "aggregation",
        "jain",
        "impossible",
        "compound",
        "spiral",
        "d31",
        "r15",
    ),
    *("chameleon_t4_8k", "chameleon_t7_10k", "chameleon_t8_8k"),
]


def three_densities(
    seed, counts=(10_000, 500, 6_000), spreads=(1, 3, 60), order=(0, 1, 2), noise=0.03
):
    """Regions side by side, each the same four blobs at its own scale. Also each point's region."""
    random = np.random.default_rng(seed)
    corners = np.array([[-4, -4], [-4, 4], [4, -4], [4, 4]])
    points, truth, regions, left = [], [], [], 0
    for region in order:
        count, spread = counts[region], spreads[region]
        blob = random.integers(4, size=count)
        local = corners[blob] + 0.8 * random.standard_normal((count, 2))
        stray = random.random(count) < noise
        local[stray] = random.uniform(-8, 8, (stray.sum(), 2))
        points.append((local + np.array([8, 0])) * spread + [left, 0])
        truth.append(np.where(stray, -1, 4 * region + blob))
        regions.append(np.full(count, region))
        left += 16 * spread
    return np.concatenate(points), np.concatenate(truth), np.concatenate(regions)


def blobs_in_noise(seed, count=3000, dimensions=2):
    random = np.random.default_rng(seed)
    centres = random.uniform(10, 90, (8, dimensions))
    points = centres[random.integers(8, size=count)] + 2 * random.standard_normal(
        (count, dimensions)
    )
    points[: count // 10] = random.uniform(0, 100, (count // 10, dimensions))
    return random.permutation(points)
