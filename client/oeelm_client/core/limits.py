"""Numbers that NumPy code and compiled kernels share.

They stand apart because a kernel is compiled anew whenever a file that it imports changes.
"""

import sys

CLIP = 6.0  # standardised inputs saturate beyond this
INPUT_SLACK = 1.0  # and by no more than this
OUTPUT_SLACK = 0.05  # of the span between its limits: the same for a predicted change
FARTHEST = 1e150  # a distance that is squared counts up to this, so that the square is finite
LARGEST = sys.float_info.max  # sums are held within this, so that they stay finite
UPRIGHT = 1e-20  # a unit vector whose horizontal part has a smaller square has no heading
FENCE_MARGIN = 0.5  # of the span learned: how far outside it a rollout may go
