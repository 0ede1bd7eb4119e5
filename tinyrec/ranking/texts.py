"""How a product's TF-IDF vector is packed, in the catalog's index and for a build's job."""

import numpy as np

WEIGHTED = np.dtype([("term", "<u4"), ("weight", "u1")])
"""An entry of a vector. The weights are out of `UNIT`, and a vector's length is about that."""
UNIT = 255
