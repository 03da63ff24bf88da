"""The base of everything that is read from a JSON or TOML file."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    """Immutable, and strict about keys: a misspelt one must not quietly become a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def explain(error: ValidationError) -> list[str]:
    """One line for each fault, starting with its key."""
    return [
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
        for fault in error.errors()
    ]
