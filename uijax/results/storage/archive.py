"""The container: a NumPy `.npz` archive of arrays, and a JSON description that refers to them."""

import json
import os
import secrets
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = "uijax fit"
VERSION = 1
DESCRIPTION = "description.json"
ARRAY = "$array"


def write(path: Path, content: dict[str, Any]) -> None:
    """Plain values and arrays. The file appears whole or not at all."""
    arrays: dict[str, np.ndarray] = {}

    def referenced(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: referenced(x, f"{name}.{key}".lstrip(".")) for key, x in value.items()}
        if isinstance(value, list | tuple):
            return [referenced(x, f"{name}.{index}") for index, x in enumerate(value)]
        if isinstance(value, np.ndarray | np.generic):
            arrays[name] = np.asarray(value)
            return {ARRAY: name}
        return value

    description = json.dumps({"format": FORMAT, "version": VERSION} | referenced(content, ""))
    target = path.resolve()
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(DESCRIPTION, description)
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if temporary.exists():
            temporary.unlink()


class NewerVersion(ValueError):
    """A file is in a later version of the format."""


def read(file: Any) -> dict[str, Any]:
    """Undo `write`. Damage raises whatever error the first reader to meet it has."""
    with zipfile.ZipFile(file) as archive:
        # Nothing is compressed, so nothing unpacks to more than the file's own size.
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed")
        if archive.testzip() is not None:
            raise ValueError("a checksum does not match")
        text = archive.read(DESCRIPTION)
        header = json.loads(text)
        if header["format"] != FORMAT:
            raise ValueError("it holds something else")
        if header["version"] > VERSION:
            raise NewerVersion(
                f"is in version {header['version']} of the format, and this uijax reads up to "
                f"version {VERSION}; upgrade uijax"
            )

        def resolved(value: dict[str, Any]) -> Any:
            if ARRAY not in value:
                return value
            with archive.open(f"{value[ARRAY]}.npy") as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            if array.dtype.kind not in "biuf":
                raise ValueError(f"{value[ARRAY]} does not hold real numbers")
            return array[()]

        return json.loads(text, object_hook=resolved)
