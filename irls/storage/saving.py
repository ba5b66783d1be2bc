"""Writing a fitted model to a file, and reading one."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from irls.errors import IrlsError
from irls.inference.fitted import CachedInference, FittedModel
from irls.storage.document import read_document, write_cached, write_document
from irls.storage.fields import Malformed, as_base64


def write_file(
    path: str | os.PathLike[str],
    fitted: FittedModel,
    covariance: bool,
    cached: Callable[[], CachedInference],
) -> None:
    """Write the model. `cached` can take refits, so it is called once nothing else can fail."""
    target = _as_path(path).resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise IrlsError(f"Cannot save to {target}. Give a file's name in a folder that exists.")
    document = write_document(fitted, covariance)
    document["from_rows"] = write_cached(cached())
    _write_atomically(target, document)


def read_file(
    path: str | os.PathLike[str], env: Mapping[str, Any]
) -> tuple[FittedModel, CachedInference]:
    source = _as_path(path)
    try:
        return read_document(_parse(source), env)
    except (Malformed, OverflowError, RecursionError) as error:
        raise IrlsError(
            f"Cannot load {path}: it is damaged: {error}. Save the model again."
        ) from None
    except IrlsError as error:
        raise IrlsError(f"Cannot load {path}: {str(error).rstrip('.')}.") from None


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise IrlsError(f"The path must be a file's name, not of type {type(path).__name__}.")
    return Path(path).expanduser()


def _write_atomically(path: Path, document: dict[str, Any]) -> None:
    # Not tempfile, whose files only their owner can read.
    draft = path.with_name(f".irls-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="ascii") as file:
            if path.exists():
                shutil.copymode(path, draft)
            json.dump(document, file, allow_nan=False, separators=(",", ":"), default=as_base64)
            file.write("\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _parse(path: Path) -> Any:
    def refuse(token: str) -> NoReturn:
        raise ValueError(f"{token} is not JSON")

    try:
        return json.loads(path.read_bytes(), parse_constant=refuse)
    except ValueError as error:
        raise IrlsError(
            f"it is truncated, or is not JSON ({error}). Copy or save the model again"
        ) from None
