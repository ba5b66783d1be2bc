"""Saving a result to a file, and loading it."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

from irls.errors import IrlsError, warn
from irls.formula.names import check_env
from irls.model.json_fields import Malformed, as_base64
from irls.model.json_record import read_document, write_keepsakes, write_record
from irls.model.record import Keepsakes
from irls.results.comparing import fingerprint
from irls.results.diagnostics import Diagnostics
from irls.work import working

if TYPE_CHECKING:
    from irls.results.result import Result

T = TypeVar("T")


class Keeping(Diagnostics):
    def save(self, path: str | os.PathLike[str], *, covariance: bool = True) -> None:
        """Write the model, without its rows, as a JSON file that `irls.load` reads.

        The file is replaced in one step, so a failure leaves any earlier one whole. The
        formula's plain-data variables are saved; your own functions and modules are not, and
        `load` asks for them. A Firth fit first computes its tests and 95% profile intervals.

        Parameters
        ----------
        path : str or path
        covariance : bool
            With False, the standard errors are kept and the rest of the covariance is not. The
            loaded model predicts and prints, and refuses `predict_interval` and joint tests.

        Raises
        ------
        IrlsError
            If the formula has code that a loaded model may not run.

        Examples
        --------
        >>> fit.save("admissions.json")
        >>> irls.load("admissions.json").params.equals(fit.params)
        True
        """
        if not isinstance(covariance, bool | np.bool_):
            raise IrlsError(f"covariance={covariance!r} must be True or False.")
        target = _as_path(path).resolve()
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise IrlsError(f"Cannot save to {target}. Give a file's name in a folder that exists.")
        with self._working("Saving"):
            document = write_record(self._record, covariance)
        document["from_rows"] = write_keepsakes(self._keepsakes or self._gather_keepsakes())
        _write_atomically(target, document)

    def _gather_keepsakes(self) -> Keepsakes:
        if not self._record.method.firth:
            return Keepsakes(fingerprint(self), None, None, None)
        return Keepsakes(
            fingerprint(self),
            _if_possible("p-values", lambda: self.pvalues.to_numpy()),
            _if_possible("overall test", lambda: self.llr),
            _if_possible("profile intervals", lambda: self.conf_int().to_numpy()),
        )


def _if_possible(what: str, compute: Callable[[], T]) -> T | None:
    try:
        return compute()
    except IrlsError as error:
        warn(f"The model is saved without Firth's {what}. {error}")
        return None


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


def load(path: str | os.PathLike[str], env: Mapping[str, Any] | None = None) -> "Result":
    """Read a model that `save` wrote. It prints, tests and predicts, but has no rows.

    The formula's code is checked against a list of harmless functions before any of it can run.

    Parameters
    ----------
    path : str or path
    env : dict, optional
        Your own functions and modules that the formula uses, by name. The file's code can call
        whatever you pass, so pass only those.

    Returns
    -------
    Result

    Raises
    ------
    IrlsError
        If the file is damaged or of a newer format, or needs a name that `env` lacks.

    Examples
    --------
    >>> def tenths(score):
    ...     return score / 10
    >>> irls.logit("admitted ~ tenths(exam1)", students).save("tenths.json")
    >>> irls.load("tenths.json", env={"tenths": tenths}).nobs
    80
    """
    from irls.results.result import Result  # which is built on this module

    check_env(env)
    source = _as_path(path)
    try:
        with working("Loading", False):
            record, keepsakes = read_document(_parse(source), env or {})
    except (Malformed, OverflowError, RecursionError) as error:
        raise IrlsError(
            f"Cannot load {path}: it is damaged: {error}. Save the model again."
        ) from None
    except IrlsError as error:
        raise IrlsError(f"Cannot load {path}: {str(error).rstrip('.')}.") from None
    return Result(record, keepsakes=keepsakes)


def _parse(path: Path) -> Any:
    def refuse(token: str) -> NoReturn:
        raise ValueError(f"{token} is not JSON")

    try:
        return json.loads(path.read_bytes(), parse_constant=refuse)
    except ValueError as error:
        raise IrlsError(
            f"it is truncated, or is not JSON ({error}). Copy or save the model again"
        ) from None
