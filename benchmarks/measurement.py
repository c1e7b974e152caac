"""Measures a command's time, memory and instruction count, and prints table rows."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass
class ResourceUsage:
    seconds: float
    peak_mib: float


def measure_command(
    command: Command, state_directory: Path, expected_status: int = 0
) -> ResourceUsage:
    """`state_directory` is the command's XDG_CACHE_HOME and XDG_STATE_HOME."""
    environment = {
        **os.environ,
        "XDG_CACHE_HOME": str(state_directory),
        "XDG_STATE_HOME": str(state_directory),
    }
    with tempfile.TemporaryFile() as log:
        start_time = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, wait_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        if process.returncode != expected_status:
            log.seek(0)
            raise RuntimeError(
                f"{command} exited with {process.returncode}, expected {expected_status}:"
                f"\n{log.read()[-2000:]!r}"
            )
    return ResourceUsage(seconds, usage.ru_maxrss / 1024)


def count_instructions(build_command: Callable[..., Command], state_directory: Path) -> int:
    """Returns the largest count of any process. `build_command` takes a wrapper command."""
    with tempfile.TemporaryDirectory() as directory:
        options = [
            "--tool=callgrind",
            "--trace-children=yes",
            f"--callgrind-out-file={directory}/%p",
        ]
        measure_command(build_command("valgrind", *options), state_directory)
        files = Path(directory).iterdir()
        lines = [line for file in files for line in file.read_bytes().splitlines()]
        return max(int(line.split()[1]) for line in lines if line.startswith(b"summary:"))


def measure_medians(measurements: Sequence[Callable[[], float]], round_count: int) -> list[float]:
    """Interleaves the measurements, so that background load affects them equally."""
    samples = [[measure() for measure in measurements] for _ in range(round_count)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
