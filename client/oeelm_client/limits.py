"""Numbers that NumPy code and compiled kernels share.

They stand apart because a kernel is compiled anew whenever a file that it imports changes.
"""

import sys

CLIP = 6.0  # standardised inputs are held within this
LARGEST = sys.float_info.max  # sums are held within this, so that they stay finite
UPRIGHT = 1e-20  # a unit vector whose horizontal part has a smaller square has no heading
