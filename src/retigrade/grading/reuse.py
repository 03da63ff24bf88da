"""A new day's roster that names files which still hold an earlier day's photographs."""

from collections.abc import Mapping
from dataclasses import replace

from retigrade.grading.identity import Identities
from retigrade.grading.ledger import Ledger
from retigrade.grading.photograph import Dispute


def keep_patients(
    identities: Identities, contents: Mapping[str, str], ledger: Ledger
) -> Identities:
    """A photograph keeps the patient that an earlier roster gave it, unless that was corrected.

    A corrected roster still agrees with the earlier one somewhere. One that gives all its
    photographs to other people is another day's, as cameras restart their counters.
    """
    listed = {file: patient for file, patient in identities.listed.items() if file in contents}
    earlier = ledger.listings()
    known = {file: earlier[contents[file]] for file in listed if contents[file] in earlier}
    corrected = {was.roster for file, was in known.items() if was.patient == listed[file]}
    reused = {file: was.patient for file, was in known.items() if was.roster not in corrected}
    ledger.note_patients({contents[file]: listed[file] for file in listed if file not in reused})
    if not reused:
        return identities
    tags, disputes = dict(identities.tags), dict(identities.disputes)
    for file, patient in reused.items():
        reason = (
            f"the roster gives {file} to patient {listed[file]}, but in an earlier run that "
            f"photograph was of patient {patient}"
        )
        tags[file] = replace(tags[file], patient=patient)
        disputes[file] = Dispute(reason, listed[file])
    warning = (
        f"The roster gives {len(reused)} photographs of an earlier run to other patients. They "
        "keep their patients, and clear nobody. Move them out of the folder, or if the roster is "
        "right, name another -o."
    )
    return replace(
        identities,
        tags=tags,
        disputes=disputes,
        missing=[*identities.missing, *((file, identities.tags[file]) for file in reused)],
        warnings=[*identities.warnings, warning],
    )
