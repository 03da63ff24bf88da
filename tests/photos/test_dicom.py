import io
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate, get_frame
from pydicom.pixels import convert_color_space
from synthetic import dicom_of, draw_retina

from retigrade.errors import NotFundusError, UnreadablePhotoError
from retigrade.photos import Tags, is_picture, limits, read_photo, read_tags

PHOTO = draw_retina(1, 3, shape=(96, 144))


def encoded(syntax, colours, **options):
    Image.fromarray(PHOTO).save(stream := io.BytesIO(), **options)
    dataset = dicom_of(PHOTO, PhotometricInterpretation=colours)
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = (
        encapsulate([stream.getvalue()]),
        syntax,
    )
    dataset["PixelData"].VR = "OB"
    return dataset


def lossless_jpeg(samples, colours, padding=0):
    """T.81, Annex H, with predictor 1, a code of four bits for each size, and no colour marker."""
    samples = samples.astype(int)
    predicted = np.roll(samples, 1, axis=1)
    predicted[1:, 0], predicted[0, 0] = samples[:-1, 0], 128
    bits = ""
    for step in (samples - predicted).ravel().tolist():
        size = step.bit_length()
        bits += f"{size << size | (step if step >= 0 else step + 2**size - 1):0{4 + size}b}"
    bits += "1" * (-len(bits) % 8)
    segments = {
        0xC3: struct.pack(">BHHB", 8, *samples.shape) + b"\1\x11\0\2\x11\0\3\x11\0",
        0xC4: bytes([0, 0, 0, 0, 9, *bytes(12), *range(9)]),
        0xDA: b"\3\1\0\2\0\3\0\1\0\0",
    }
    header = b"".join(struct.pack(">BBH", 255, k, len(v) + 2) + v for k, v in segments.items())
    coded = int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0") + bytes(padding)
    dataset = encoded(uid.JPEGLosslessSV1, colours, **JPEG)
    dataset.PixelData = encapsulate([b"\xff\xd8" + header + coded + b"\xff\xd9"])
    return dataset


def edited(dataset, edit):
    dataset.PixelData = encapsulate([edit(get_frame(dataset.PixelData, 0, number_of_frames=1))])
    return dataset


def padded(jpeg):
    return jpeg[: jpeg.rindex(b"\xff\xd9")] + bytes(16) + b"\xff\xd9"


def run_length():
    (dataset := dicom_of(PHOTO)).compress(uid.RLELossless, encoding_plugin="pydicom")
    return dataset


JPEG = {"format": "JPEG", "quality": 98, "subsampling": 0}
YCBCR = convert_color_space(PHOTO, "RGB", "YBR_FULL")
FORMS = {
    "raw": lambda: dicom_of(PHOTO),
    "planar": lambda: dicom_of(
        PHOTO, PlanarConfiguration=1, PixelData=PHOTO.transpose(2, 0, 1).tobytes()
    ),
    "ybr": lambda: dicom_of(YCBCR, PhotometricInterpretation="YBR_FULL"),
    "12 bits": lambda: dicom_of(PHOTO.astype(np.uint16) * 16, BitsStored=12, HighBit=11),
    "ybr tagged as rgb": lambda: dicom_of(YCBCR),
    "rgb tagged as ybr": lambda: dicom_of(PHOTO, PhotometricInterpretation="YBR_FULL"),
    "three samples stated as one": lambda: dicom_of(PHOTO.astype(np.uint16), SamplesPerPixel=1),
    "padded jpeg": lambda: edited(encoded(uid.JPEGBaseline8Bit, "YBR_FULL", **JPEG), padded),
    "padded extended jpeg": lambda: edited(encoded(uid.JPEGExtended12Bit, "RGB", **JPEG), padded),
    "jpeg without its marker, tagged as rgb": lambda: edited(
        encoded(uid.JPEGBaseline8Bit, "RGB", **JPEG), lambda jpeg: jpeg[:2] + jpeg[20:]
    ),
    "rle": run_length,
    "jpeg": lambda: encoded(uid.JPEGBaseline8Bit, "YBR_FULL_422", **JPEG),
    "jpeg tagged as rgb": lambda: encoded(uid.JPEGBaseline8Bit, "RGB", **JPEG),
    "jpeg 2000": lambda: encoded(uid.JPEG2000Lossless, "RGB", format="JPEG2000", no_jp2=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_photograph_and_is_unreadable_when_cut(tmp_path, form):
    FORMS[form]().save_as(file := tmp_path / "IM0001", enforce_file_format=True)
    assert is_picture(file)
    assert np.abs(read_photo(file).astype(int) - PHOTO).mean() < 1.5
    content = file.read_bytes()
    for length in (140, 400, *np.random.default_rng(0).integers(140, len(content) - 30, size=2)):
        file.write_bytes(content[:length])
        with pytest.raises(UnreadablePhotoError, match="damaged"):
            read_photo(file)


@pytest.mark.parametrize(("colours", "padding"), [("RGB", 0), ("YBR_FULL", 16)])
def test_lossless_jpeg_in_ycbcr_however_it_is_tagged(tmp_path, colours, padding):
    lossless_jpeg(YCBCR, colours, padding).save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert np.abs(read_photo(tmp_path / "a.dcm").astype(int) - PHOTO).max() <= 1


def test_a_header_that_contradicts_itself_is_named(tmp_path):
    dataset = dicom_of(PHOTO, SamplesPerPixel=1, PixelData=PHOTO[..., 1].tobytes())
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    with pytest.raises(UnreadablePhotoError, match="RGB and one sample"):
        read_photo(tmp_path / "a.dcm")


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("exposure", [1, 0.2, 0.03])
def test_the_stated_depth_counts_however_dark_the_picture(tmp_path, bits, exposure):
    deep = np.rint(PHOTO * exposure / 255 * (2**bits - 1)).astype(np.uint16)
    dataset = dicom_of(deep, BitsStored=bits, HighBit=bits - 1)
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert np.abs(read_photo(tmp_path / "a.dcm") - PHOTO * exposure).max() < 0.7


@pytest.mark.parametrize(
    "script",
    [
        "import numpy; numpy.empty(2**60, 'u1')",
        "raise SystemExit('terminate called after throwing an instance of std::bad_alloc')",
        pytest.param(
            "import os; os.kill(os.getpid(), 9)",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="no signals"),
        ),
    ],
)
def test_a_decoder_s_process_that_runs_out_of_memory_says_so(tmp_path, monkeypatch, script):
    run = subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda _, **kw: run([sys.executable, "-c", script], **kw)
    )
    FORMS["jpeg 2000"]().save_as(tmp_path / "a.dcm", enforce_file_format=True)
    with pytest.raises(UnreadablePhotoError, match="not enough memory"):
        read_photo(tmp_path / "a.dcm")


def test_lossless_jpeg_as_pydicom_s_own_sample_has_it():
    file = get_testdata_file("SC_rgb_jpeg_gdcm.dcm", download=False)
    expected = pydicom.dcmread(get_testdata_file("SC_rgb_rle.dcm", download=False)).pixel_array
    assert (read_photo(Path(file)) == expected).all()


@pytest.mark.parametrize("place", [4, 1500])
def test_a_damaged_lossless_jpeg_does_not_take_the_process_with_it(tmp_path, place):
    dataset = pydicom.dcmread(get_testdata_file("SC_rgb_jpeg_gdcm.dcm", download=False))
    frame = bytearray(get_frame(dataset.PixelData, 0, number_of_frames=1))
    frame[place : place + 8] = b"\0" * 8 if place < 100 else b"\xff\xd9" * 4
    dataset.PixelData = encapsulate([bytes(frame)])
    dataset.save_as(tmp_path / "a.dcm")
    with pytest.raises(UnreadablePhotoError, match="damaged"):
        read_photo(tmp_path / "a.dcm")


def test_a_jpeg_that_really_is_rgb_keeps_its_colours():
    file = Path(get_testdata_file("SC_jpeg_no_color_transform.dcm", download=False))
    assert np.ptp(read_photo(file).mean(axis=(0, 1))) < 3  # a nearly white slide


@pytest.mark.parametrize("implicit", [True, False])
def test_a_bare_data_set_without_a_preamble(tmp_path, implicit):
    dataset = dicom_of(PHOTO, PatientID="7")
    del dataset.file_meta
    dataset.save_as(file := tmp_path / "bare", implicit_vr=implicit, little_endian=True)
    assert (read_photo(file) == PHOTO).all()
    assert read_tags(file).patient == "7"


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (
            {"PatientID": "00417", "ImageLaterality": "L", "StudyDate": "20240229"}
            | {"Manufacturer": "Acme", "ManufacturerModelName": "F1"},
            Tags("00417", "left", "2024-02-29", "Acme F1"),
        ),
        (
            {"Laterality": "R", "AcquisitionDateTime": "20240301120000"},
            Tags(None, "right", "2024-03-01"),
        ),
        ({"ImageLaterality": "B", "Laterality": "R", "PatientID": ""}, Tags()),
    ],
)
def test_tags(tmp_path, tags, expected):
    dicom_of(PHOTO, **tags).save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert read_tags(tmp_path / "a.dcm") == expected


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"SOPClassUID": uid.OphthalmicTomographyImageStorage}, "Tomography"),
        ({"SOPClassUID": "1.2.840.10008.5.1.4.1.1.77.1.5.5"}, "Wide Field"),
        ({"SOPClassUID": uid.EncapsulatedPDFStorage}, "PDF"),
        ({"NumberOfFrames": 3}, "3 frames"),
    ],
)
def test_what_is_no_photograph_gets_a_reason(tmp_path, tags, reason):
    dicom_of(PHOTO, **tags).save_as(tmp_path / "a.dcm", enforce_file_format=True)
    with pytest.raises(NotFundusError, match=reason):
        read_photo(tmp_path / "a.dcm")


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    dataset = dicom_of(PHOTO, Rows=60_000, Columns=limits.MAX_PIXELS // 50_000)
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    with pytest.raises(UnreadablePhotoError, match="past the limit"):
        read_photo(tmp_path / "a.dcm")
