"""A script that writes a DICOM file's pixels to standard output.

GDCM aborts its process on some damaged streams, so it gets a process of its own.
"""

import sys
from io import BytesIO

import numpy as np
from pydicom import dcmread

if __name__ == "__main__":
    np.save(content := BytesIO(), dcmread(sys.argv[1], force=True).pixel_array)
    sys.stdout.buffer.write(content.getvalue())
