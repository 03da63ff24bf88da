"""Counts of photographs by month and camera, from which the page makes its rates.

The export has every column that they are counted from. A withheld answer is in neither.
"""

from typing import Any

from retigrade.review.transaction import Transaction

_COUNTS = {
    "photographs": "true",
    "referred": "coalesce(decision, model_decision) = 'refer'",
    "retakes": "coalesce(decision, model_decision) = 'retake'",
    "reviewed": "decision IS NOT NULL",
    "same_decision": "decision = model_decision",
    "both_labelled": "label IS NOT NULL AND model_label IS NOT NULL",
    "same_label": "label = model_label",
    # A grader who could not grade a photograph has neither found anything nor ruled it out.
    "read_blind": "model_decision = 'no_refer' AND blind_label IS NOT NULL",
    "referred_blind": (
        "model_decision = 'no_refer' AND blind_label IS NOT NULL AND blind_decision = 'refer'"
    ),
    "referrals_read_blind": "model_decision = 'refer' AND blind_label IS NOT NULL",
    "cleared_blind": "model_decision = 'refer' AND blind_decision = 'no_refer'",
    "ungradable_blind": "blind_decision IS NOT NULL AND blind_label IS NULL",
    "decided": "model_decision IS NOT NULL",
}

_QUERY = f"""
SELECT month, camera, {", ".join(f"count(*) FILTER (WHERE {c})" for c in _COUNTS.values())}
FROM (
    SELECT
        substr(json_extract(state, '$.date'), 1, 7) AS month,
        json_extract(state, '$.camera') AS camera,
        json_extract(state, '$.result.label') AS model_label,
        CASE WHEN NOT blinded THEN model_decision END AS model_decision,
        json_extract(state, '$.review.label') AS label,
        json_extract(state, '$.review.decision') AS decision,
        json_extract(state, '$.blind_read.label') AS blind_label,
        json_extract(state, '$.blind_read.decision') AS blind_decision
    FROM photographs WHERE +visit IS NOT NULL
    LIMIT -1  -- or SQLite flattens the query, and sorts whole states
)
GROUP BY month, camera ORDER BY month DESC, camera
"""


def assurance(record: Transaction) -> dict[str, Any]:
    names = ("month", "camera", *_COUNTS)
    rows = [dict(zip(names, row, strict=True)) for row in record.database.execute(_QUERY)]
    return {"rows": rows, "total": {name: sum(row[name] for row in rows) for name in _COUNTS}}
