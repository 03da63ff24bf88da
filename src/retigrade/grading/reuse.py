"""A new day's roster that names files which still hold an earlier day's photographs."""

from collections.abc import Mapping
from dataclasses import replace

from retigrade.grading.identity import Identities
from retigrade.grading.photograph import Dispute


def keep_patients(
    identities: Identities, contents: Mapping[str, str], earlier: Mapping[str, str]
) -> Identities:
    """`contents` are checksums by file, and `earlier` the patients of earlier runs by checksum.

    A corrected roster still agrees with the earlier one somewhere, and is followed. One that gives
    every known photograph to somebody else is another day's, as cameras restart their counters.
    """
    former = {
        file: earlier[content]
        for file in identities.listed
        if (content := contents.get(file)) in earlier and content
    }
    if not former or any(identities.listed[file] == former[file] for file in former):
        return identities
    tags, disputes = dict(identities.tags), dict(identities.disputes)
    missing, listed = list(identities.missing), dict(identities.listed)
    for file, patient in former.items():
        claimant = listed.pop(file)
        reason = (
            f"the roster gives {file} to patient {claimant}, but in an earlier run that photograph "
            f"was of patient {patient}"
        )
        missing.append((file, tags[file]))
        tags[file], disputes[file] = replace(tags[file], patient=patient), Dispute(reason, claimant)
    warning = (
        f"The roster gives {len(former)} photographs of an earlier run to other patients. They "
        "keep their patients, and clear nobody. Move them out of the folder, or if the roster is "
        "right, name another -o."
    )
    return Identities(
        tags, identities.notes, [*identities.warnings, warning], missing, disputes, listed
    )
