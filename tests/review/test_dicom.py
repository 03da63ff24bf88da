"""The station on a DICOM network, with DCMTK for a camera and Orthanc for a PACS."""

import errno
import io
import re
import socket
import struct
import threading
from contextlib import ExitStack, suppress

import httpx
import pydicom
import pytest
from peers import dcmtk, errors_of_dciodvfy, free_port, mock_pacs, orthanc, replaced_by
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from pynetdicom import AE
from review.stations import PATIENCE, command, dicom, items, on_record, review, until, visits
from synthetic import dicom_of, draw_retina

from retigrade import RetigradeError
from retigrade.pacs import Destination
from retigrade.reporter import LogReporter
from retigrade.review import Settings
from retigrade.review.network import on_the_network

PLAIN = ("--no-gate", "--no-lesions", "--sample", 0)


@pytest.fixture
def grader(dr_without_gate):
    return dr_without_gate


@pytest.fixture
def listen(open_station):
    """A station and the port of its listener."""
    with ExitStack() as running:

        def start(sample=0, **options):
            station, settings = open_station(sample=sample), Settings(dicom_port=0, **options)
            (line,) = running.enter_context(
                on_the_network(lambda: station, settings, LogReporter())
            )
            return station, port_in(line)

        yield start


def port_in(text):
    return int(re.search(r"on 127\.0\.0\.1, port (\d+)", text)[1])


def shot(seed, **tags):
    dataset = dicom_of(
        draw_retina(seed), **{"PatientID": f"P{seed}", "ImageLaterality": "L"} | tags
    )
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def store(port, datasets):
    """Each one's status, over one connection."""
    camera = AE("CAMERA")
    camera.dimse_timeout = PATIENCE
    camera.add_requested_context(uid.OphthalmicPhotography8BitImageStorage)
    association = camera.associate("127.0.0.1", port)
    for dataset in datasets:
        yield association.send_c_store(dataset).get("Status")
    association.release()


def refusals(station):
    with station.record.reading() as record:
        return [why for (why,) in record.database.execute("SELECT why FROM refusals ORDER BY why")]


def test_storescu_sends_in_each_transfer_syntax(listen, tmp_path):
    station, port = listen()
    syntaxes = [
        ("dcmconv", "+ti", "-xi", uid.ImplicitVRLittleEndian),
        ("dcmcjpeg", "+eb", "-xy", uid.JPEGBaseline8Bit),
        ("dcmcjpeg", "+e1", "-xs", uid.JPEGLosslessSV1),
        ("dcmcjpls", "+el", "-xt", uid.JPEGLSLossless),
        ("dcmcrle", "-q", "-xr", uid.RLELossless),
        (None, None, "-xv", uid.JPEG2000Lossless),
    ]
    for seed, (converter, option, proposal, syntax) in enumerate(syntaxes):
        dataset, file = shot(seed), tmp_path / f"{seed}.dcm"
        if converter is None:
            Image.fromarray(draw_retina(seed)).save(frame := io.BytesIO(), "JPEG2000", no_jp2=True)
            dataset.PixelData = encapsulate([frame.getvalue()])
            dataset["PixelData"].is_undefined_length = True
            dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(file, enforce_file_format=True)
        if converter:
            assert dcmtk(converter, option, file, file).returncode == 0
        sent = dcmtk("storescu", "-R", proposal, "127.0.0.1", port, file)
        assert sent.returncode == 0, sent.stderr
        entry = on_record(station)[-1]
        assert (entry.patient, entry.eye, entry.result.status) == (f"P{seed}", "left", "graded")
        kept = pydicom.dcmread(station.locate(entry))
        assert syntax == kept.file_meta.TransferSyntaxUID
        assert kept.PixelData == pydicom.dcmread(file).PixelData


def test_a_bad_object_gets_a_failure_and_the_next_is_served(listen):
    station, port = listen(max_upload=100_000, sample=1)
    cut, large, empty, good = shot(1), shot(2), shot(3), shot(4)
    cut.PixelData = cut.PixelData[:1000]
    large.PixelData += bytes(3_000_000)
    del empty.PixelData
    assert list(store(port, [cut, large, empty, good, good])) == [0xC000, 0xA700, 0xC000, 0, 0]
    assert [(entry.patient, entry.blinded) for entry in on_record(station)] == [("P4", True)]
    too_large, *damaged = sorted(refusals(station), key=lambda why: "damaged" in why)
    assert ["damaged" in why for why in damaged] == [True, True]
    assert "limit of 100,000 bytes" in too_large


def test_a_full_disk_is_no_success(listen, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    station, port = listen()
    with monkeypatch.context() as patch:
        patch.setattr("retigrade.review.folder.os.fsync", full)
        assert list(store(port, [dataset := shot(1)])) == [0xA700]
    assert (on_record(station), len(refusals(station))) == ([], 1)
    assert list(store(port, [dataset])) == [0]
    assert (len(on_record(station)), refusals(station)) == (1, [])


def test_a_connection_that_announces_gigabytes_is_closed(listen):
    _, port = listen()
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
        connection.sendall(struct.pack(">BBL", 1, 0, 2**32 - 1))
        assert connection.recv(1) == b""
    assert list(store(port, [shot(1)])) == [0]


def test_only_named_senders_are_accepted(listen):
    _, port = listen(ae_title="EYES", allowed_senders=("CAMERA@127.0.0.1", "AWAY@127.0.0.2"))

    def is_accepted(calling, called):
        return not dcmtk("echoscu", "-aet", calling, "-aec", called, "127.0.0.1", port).returncode

    assert is_accepted("CAMERA", "EYES")
    assert not is_accepted("CAMERA", "OTHER")
    assert not is_accepted("STRANGER", "EYES")
    assert not is_accepted("AWAY", "EYES")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dicom_port": 104, "dicom_host": "0.0.0.0"}, "--allow-sender CAMERA@"),
        ({"dicom_port": 104, "dicom_host": ""}, "--allow-sender CAMERA@"),
        ({"dicom_port": 104, "allowed_senders": ("CAMERA",)}, "title and IP address"),
        ({"dicom_port": 104, "allowed_senders": ("A@192.0.2.1",)}, "as --dicom-host"),
        ({"allowed_senders": ("A@127.0.0.1",)}, "need a --dicom-port"),
        ({"ae_title": "A" * 17}, "1 to 16"),
        ({"send_to": "localhost:104"}, "TITLE@HOST:PORT"),
        ({"send_to": "PACS@localhost:70000"}, "TITLE@HOST:PORT"),
        ({"send_to": "Ä@localhost:104"}, "1 to 16"),
    ],
)
def test_settings_that_are_refused(options, message):
    with pytest.raises(RetigradeError, match=message):
        Settings(**options)


def test_a_destination_may_be_an_ipv6_address():
    assert Destination.parse("MY PACS@[::1]:104") == Destination("MY PACS", "::1", 104)


def test_a_port_that_is_taken_is_named(listen):
    station, port = listen()
    with pytest.raises(RetigradeError, match="another --dicom-port"), ExitStack() as running:
        running.enter_context(on_the_network(lambda: station, Settings(dicom_port=port), None))


def test_from_the_camera_to_orthanc(tmp_path):
    log, pacs = tmp_path / "log", free_port()
    tags = {"PatientID": "00417", "PatientName": "Yamada^Tarou=山田^太郎", "StudyDate": "20260302"}
    tags |= {"SpecificCharacterSet": "ISO_IR 192", "StudyInstanceUID": "2.25.1"}
    files = [
        dicom(tmp_path, eye, seed, ImageLaterality=eye, **tags) for seed, eye in enumerate("LR")
    ]
    options = ("--record", tmp_path / "record", "--dicom-port", 0, "--ae-title", "RETIGRADE")
    with (
        orthanc(tmp_path, pacs) as address,
        httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False) as archive,
        command(log, *options, "--send-to", f"PACS@127.0.0.1:{pacs}", *PLAIN) as (_, client),
    ):

        def stored(count):
            with suppress(httpx.ConnectError):
                found = archive.get("/instances").json()
                return len(found) == count and found

        port = port_in(until(lambda: "Sending" in log.read_text() and log.read_text()))
        assert (
            dcmtk("storescu", "-R", "-aec", "RETIGRADE", "127.0.0.1", port, *files).returncode == 0
        )
        (visit,) = visits(client, 2)
        for item in items(client, visit).values():
            review(client, item, "override", label=0).raise_for_status()
        until(lambda: stored(1))
        review(client, items(client, visit)["left"], "override", label=3).raise_for_status()
        reports = [archive.get(f"/instances/{each}/file") for each in until(lambda: stored(2))]
        (study,) = archive.get("/studies?expand").json()
    assert study["MainDicomTags"]["StudyInstanceUID"] == "2.25.1"
    assert study["PatientMainDicomTags"]["PatientID"] == "00417"
    datasets = [pydicom.dcmread(io.BytesIO(report.content)) for report in reports]
    first, second = sorted(datasets, key=lambda dataset: dataset.InstanceNumber)
    assert (replaced_by(second), second.PatientName) == (first.SOPInstanceUID, tags["PatientName"])
    second.save_as(tmp_path / "report")
    assert errors_of_dciodvfy(tmp_path / "report") == []
    assert "00417" not in log.read_text()


def test_kills_lose_nothing_acknowledged_and_make_no_second_id(tmp_path):
    """It is killed while it receives, right after a review, and before the PACS has answered."""
    log, pacs = tmp_path / "log", free_port()
    options = ("--record", tmp_path / "record", "--dicom-port", 0, *PLAIN)
    options += ("--send-to", f"PACS@127.0.0.1:{pacs}")
    acknowledged = set()
    with command(log, *options) as (process, _), suppress(RuntimeError):  # the connection is gone
        port = port_in(until(lambda: "Sending" in log.read_text() and log.read_text()))
        for seed, status in enumerate(store(port, map(shot, range(100)))):
            if status == 0:
                acknowledged.add(f"P{seed}")
            if seed == 1:
                threading.Timer(0.1, process.kill).start()
    with command(log, *options) as (_, client):
        listed = visits(client)
        assert {"P0", "P1"} <= acknowledged <= {visit["patient"] for visit in listed}
        for visit in listed:  # a grade is refused unless the picture is there
            review(client, items(client, visit)["left"], "override", label=2).raise_for_status()
    in_flight, killed = threading.Event(), threading.Event()

    def answer(_):
        in_flight.set()
        killed.wait(PATIENCE)
        return 0

    with mock_pacs(pacs, answer) as received:
        with command(log, *options):
            assert in_flight.wait(PATIENCE)
        killed.set()
        with command(log, *options):
            until(lambda: len(received) > len(listed))
    assert received[1] == received[0]
    assert sorted(each.PatientID for each in received[1:]) == sorted(v["patient"] for v in listed)
