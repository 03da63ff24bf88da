"""Other people's DICOM, PDF and FHIR programs, by which the reports and the listener are judged."""

import io
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pydicom
import pypdf
import pytest
from pydicom.uid import EncapsulatedPDFStorage, ExplicitVRLittleEndian
from pynetdicom import AE, evt


def program(name, package):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    return found or pytest.skip(f"{name} is not on PATH. Install Debian's {package}.")


def dcmtk(name, *arguments):
    """Found beside dcmdump, since pynetdicom installs a storescu and an echoscu of its own."""
    command = [Path(program("dcmdump", "dcmtk")).with_name(name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120)


def errors_of_dciodvfy(file):
    checked = subprocess.run([program("dciodvfy", "dicom3tools"), file], capture_output=True)
    lines = checked.stderr.decode(errors="replace").splitlines()
    assert "EncapsulatedPDF" in lines
    return [line for line in lines if "Error" in line]


def text_of(pdf):
    """Of its only page, on one line."""
    (page,) = pypdf.PdfReader(io.BytesIO(pdf)).pages
    return " ".join(page.extract_text().split())


def resources_of(content):
    """By type, once the Bundle has passed a FHIR library and each reference has been found in it.

    The library has R4B, in which these resources are as in R4.
    """
    from fhir.resources.R4B.bundle import Bundle

    Bundle.model_validate_json(content)
    references = set()

    def note(element):
        references.add(element.get("reference"))
        return element

    entries = json.loads(content, object_hook=note)["entry"]
    assert references - {None} <= {entry["fullUrl"] for entry in entries}
    found = {}
    for entry in entries:
        found.setdefault(entry["resource"]["resourceType"], []).append(entry["resource"])
    return found


def replaced_by(dataset):
    (study,) = dataset.PredecessorDocumentsSequence
    return study.ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def mock_pacs(port, answer=lambda dataset: 0):
    """Yields the list of all that it is sent, whatever it answers."""
    received = []

    def store(event):
        received.append(pydicom.dcmread(io.BytesIO(event.encoded_dataset())))
        return answer(received[-1])

    entity = AE("PACS")
    entity.add_supported_context(EncapsulatedPDFStorage, ExplicitVRLittleEndian)
    entity.start_server(("127.0.0.1", port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    try:
        yield received
    finally:
        entity.shutdown()


@contextmanager
def orthanc(folder, port):
    """It takes objects only from RETIGRADE on this computer. Yields the address of its REST API."""
    http = free_port()
    settings = {
        "StorageDirectory": str(folder / "orthanc"),
        "HttpPort": http,
        "RemoteAccessAllowed": False,
        "DicomAet": "PACS",
        "DicomPort": port,
        "DicomCheckCalledAet": True,
        "DicomCheckModalityHost": True,
        "DicomAlwaysAllowEcho": False,
        "DicomAlwaysAllowStore": False,
        "DicomModalities": {"station": ["RETIGRADE", "127.0.0.1", 104]},
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    command = [program("Orthanc", "orthanc"), folder / "orthanc.json"]
    with (folder / "orthanc.log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        yield f"http://127.0.0.1:{http}"
    finally:
        process.kill()
        process.wait()
