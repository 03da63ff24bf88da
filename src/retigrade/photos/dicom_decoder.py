"""A script that turns a DICOM file on standard input into its samples on standard output.

GDCM aborts its process on some damaged streams, so it gets a process of its own.
"""

import sys
from io import BytesIO

import numpy as np
from pydicom import dcmread
from pydicom.pixels import get_decoder

if __name__ == "__main__":
    dataset = dcmread(BytesIO(sys.stdin.buffer.read()), force=True)
    decoder = get_decoder(dataset.file_meta.TransferSyntaxUID)
    samples, described = decoder.as_array(dataset, raw=True)
    np.savez(sys.stdout.buffer, samples=samples, colours=described["photometric_interpretation"])
