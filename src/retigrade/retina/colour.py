"""Whether a picture has any colour, and how blue a retina can be."""

import numpy as np

COLOURLESS = "it has no colour, as OCT, angiography and red-free pictures; send a colour photograph"
# Blue over red. Photographs from bluish cameras stay below this; swapped channels go far above.
MAX_BLUE = 1.5


def is_colourless(sample: np.ndarray) -> bool:
    """Of (N, 3) pixels. A few may be coloured, as a scanner's marks are. Glare does not count."""
    return bool(np.percentile(np.ptp(sample, axis=1), 90) <= 3 and sample.mean(axis=0).max() < 230)
