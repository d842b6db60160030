"""The cores, accelerators and machines that a batch runs on."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np


def available_cores() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def use_all_cores() -> int:
    """Make one CPU device for each available core, and return the number of CPU devices.

    JAX fixes its devices at its first computation. After that, or if you chose their number
    yourself, nothing changes.
    """
    _ask_for_cpu_devices()
    return jax.local_device_count("cpu")


def _ask_for_cpu_devices() -> None:
    flagged = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not flagged and jax.config.values["jax_num_cpu_devices"] < 0:
        with suppress(RuntimeError):  # JAX has started
            jax.config.update("jax_num_cpu_devices", available_cores())


def join_machines(coordinator: str, processes: int, process_id: int) -> None:
    """Share every later batch and study with the other processes, which must do the same calls.

    Process 0 runs the coordinator, bound to `coordinator` alone, which is `HOST:PORT`. Call this
    before any computation.
    """
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdigit() and 0 < int(port) < 2**16):
        raise ValueError(f"coordinator must be HOST:PORT, not {coordinator!r}")
    if not 0 <= process_id < processes:
        raise ValueError(f"process_id must be from 0 to {processes - 1}, not {process_id}")
    _ask_for_cpu_devices()
    jax.distributed.initialize(
        coordinator_address=coordinator,
        coordinator_bind_address=coordinator,
        num_processes=processes,
        process_id=process_id,
        cluster_detection_method="deactivate",
    )


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def threads() -> int:
    """A lone CPU device runs a program on one core, so it is given one call for each core."""
    return available_cores() if on_cpu() and jax.device_count() == 1 else 1


def workers() -> int:
    """How many slices of a batch run at the same time."""
    return jax.device_count() * threads()


def several_processes() -> bool:
    return jax.process_count() > 1


def agreed(value: Any) -> Any:
    """The first process's value of a small array of integers."""
    if not several_processes():
        return value
    from jax.experimental.multihost_utils import broadcast_one_to_all

    return np.asarray(broadcast_one_to_all(np.asarray(value, np.int32)))


def memory_per_worker() -> int:
    """The bytes that one slice of a batch may take: half of what there is."""
    stats = jax.local_devices()[0].memory_stats()
    if stats and "bytes_limit" in stats:
        return (stats["bytes_limit"] - stats["bytes_in_use"]) // 2
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(ValueError, OSError):  # a container's limit
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits, default=2**33) // (2 * jax.local_device_count() * threads())


def hardware() -> str:
    """The devices in use, in words."""
    if not on_cpu():
        return f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    name = "CPU"
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        name = next(line for line in lines if line.startswith("model name")).split(":")[1].strip()
    cores, processes = min(workers(), available_cores()), jax.process_count()
    several = f", in each of {processes} processes" if processes > 1 else ""
    return f"{cores} core{'s' * (cores > 1)} of {name}{several}"
