"""Measures a workload's cost on an emulated GPU, without emulating all of it.

Every pair of layers costs the same, so a model's cost is extrapolated from 2 and 4 layers. A
generated token is measured as the last one of a run whose earlier submissions are skipped.
"""

import json
import subprocess
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shapes import MODELS
from sparse_models import write_model

Profile = dict[str, Any]
Costs = dict[str, float]
SKIP_ALL = 10**9
METRICS = ["estimated_seconds", "vector_slots", "memory", "dispatches", "bytes_moved"]


def sum_costs(profile: Profile) -> Costs:
    """Returns each metric's total, and its value per pipeline under the key `METRIC PIPELINE`.

    RADV's internal pipelines, which upload the model, are excluded.
    """
    costs: defaultdict[str, float] = defaultdict(float)
    for pipeline in profile["pipelines"]:
        if pipeline["name"] != "the driver's own":
            for metric in METRICS:
                costs[metric] += pipeline[metric]
                costs[f"{metric} {pipeline['name']}"] += pipeline[metric]
    return {**costs, "barriers": profile["barriers"]}


@dataclass(frozen=True)
class EmulatedHost:
    emulator: Path
    # The command prefix to which a tool's name and arguments are appended.
    tool_prefix: Sequence[str | Path]
    work_directory: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def with_variables(self, **variables: str) -> "EmulatedHost":
        return replace(self, variables={**self.variables, **variables})

    def format_variables(self) -> list[str]:
        return [f"{name}={value}" for name, value in self.variables.items()]

    def profile_command(self, command: Sequence[str | Path], skip_count: int) -> Profile:
        path = self.work_directory / "profile.json"
        emulate = [
            f"{self.emulator}/bin/emulate",
            f"--profile={path}",
            f"--skip={skip_count}",
            "env",
        ]
        process = subprocess.run(
            [*emulate, *self.format_variables(), *command], capture_output=True
        )
        if process.returncode != 0:
            raise RuntimeError(
                f"{command} exited with {process.returncode}:\n{process.stderr[-2000:]!r}"
            )
        profile: Profile = json.loads(path.read_text())
        return profile

    def profile_bench(self, model: Path, flags: str, skip_count: int) -> Profile:
        command = [
            *self.tool_prefix,
            "llama-bench",
            "-m",
            model,
            "-r",
            "1",
            "--no-warmup",
            "-t",
            "1",
        ]
        return self.profile_command([*command, *flags.split()], skip_count)

    def measure_difference(self, model: Path, baseline_flags: str, flags: str) -> Costs:
        """The costs of a run with `flags`, after the submissions of a run with `baseline_flags`."""
        submission_count = sum(
            self.profile_bench(model, baseline_flags, SKIP_ALL)["rings"].values()
        )
        return sum_costs(self.profile_bench(model, flags, submission_count))

    def extrapolate_layers(
        self, model: str, file_type: str, measure: Callable[[Path], Costs]
    ) -> Costs:
        two_layers, four_layers = (
            measure(write_model(self.work_directory, model, file_type, layer_count))
            for layer_count in (2, 4)
        )
        extra_layer_pairs = (MODELS[model].layer_count - 2) / 2
        return {
            key: two_layers.get(key, 0)
            + extra_layer_pairs * (four_layers[key] - two_layers.get(key, 0))
            for key in four_layers
        }

    def measure_extra_work(
        self, model: str, file_type: str, baseline_flags: str, flags: str
    ) -> Costs:
        return self.extrapolate_layers(
            model, file_type, lambda path: self.measure_difference(path, baseline_flags, flags)
        )

    def measure_token(
        self, model: str, file_type: str, flags: str = "", position: int = 32
    ) -> Costs:
        baseline_flags, full_flags = (
            f"-p 0 -d {position - 2} -n {token_count} {flags}" for token_count in (2, 3)
        )
        return self.measure_extra_work(model, file_type, baseline_flags, full_flags)

    def measure_prompt(
        self, model: str, file_type: str, token_count: int, flags: str = ""
    ) -> Costs:
        flags = f"-n 0 -p {token_count} {flags}"
        return self.extrapolate_layers(
            model, file_type, lambda path: sum_costs(self.profile_bench(path, flags, 1))
        )


def create_host(
    builds_directory: Path, host_name: str, work_directory: Path, bundle: Path | None = None
) -> EmulatedHost:
    """Runs `bundle`, by default the host's own, with default settings on the host's GPU."""
    bundle = bundle or builds_directory / f"bundle-{host_name}"
    tool_prefix = [f"{bundle}/bin/ironctl", "run", "--unchecked"]
    variables = {"XDG_STATE_HOME": str(work_directory), "XDG_CACHE_HOME": str(work_directory)}
    return EmulatedHost(
        builds_directory / f"emu-{host_name}", tool_prefix, work_directory, variables
    )
