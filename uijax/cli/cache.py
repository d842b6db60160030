"""Compiled programs, kept between runs of the command."""

import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MOST_BYTES = 500_000_000


@contextmanager
def compilation_cache() -> Iterator[None]:
    """JAX's persistent cache, for the duration. A cache that the user has set up is left alone."""
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    folder = None if jax.config.values["jax_compilation_cache_dir"] else private_folder()
    if folder is None:
        yield
        return
    settings: dict[str, object] = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }
    if jax.config.values["jax_logging_level"] in (None, "NOTSET"):
        # XLA logs a false alarm about the processor's features for every program that it loads.
        settings["jax_logging_level"] = "CRITICAL"

    def apply(values: dict) -> None:
        for name, value in values.items():
            jax.config.update(name, value)
        reset_cache()

    before = {name: jax.config.values[name] for name in settings}
    apply(settings)
    try:
        yield
    finally:
        apply(before)
        prune(folder, MOST_BYTES)


def private_folder() -> Path | None:
    """Whoever can write to the cache can run code as this user, so no one else may."""
    chosen = os.environ.get("UIJAX_CACHE")
    if chosen == "":
        return None
    try:
        folder = Path(chosen) if chosen else _user_caches() / "uijax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = folder.resolve()
        found = folder.stat()
    except (OSError, RuntimeError) as error:
        warnings.warn(f"compiled programs are not kept: {error}", stacklevel=1)
        return None
    if hasattr(os, "getuid") and (
        found.st_uid != os.getuid() or stat.S_IMODE(found.st_mode) & 0o77
    ):
        problem = f"compiled programs are not kept: {folder} must be yours alone (mode 700)"
        warnings.warn(problem, stacklevel=1)
        return None
    return folder


def _user_caches() -> Path:
    given = Path(os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "")
    return given if given.is_absolute() else Path.home() / ".cache"


def prune(folder: Path, most_bytes: int) -> None:
    """Remove the oldest of JAX's entries beyond this size."""
    with suppress(OSError):  # another run may be pruning too
        entries = sorted(folder.glob("jit_*-cache"), key=lambda entry: -entry.stat().st_mtime)
        for entry in entries:
            most_bytes -= entry.stat().st_size
            if most_bytes < 0:
                entry.unlink()
