"""verification.py BUILDS: the startup time that dispatch verification adds on a PS4."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from emulated_gpu import EmulatedHost, create_host
from measurement import Command, count_instructions, print_row
from sparse_models import write_model

# A Jaguar core, at one instruction per cycle.
INSTRUCTIONS_PER_SECOND = 1.6e9
# An assumed cost of one submission and its fence wait, which the emulator does not model.
SECONDS_PER_SUBMISSION = 0.5e-3
# Identical layers are verified once, so 3 layers cover both combinations of weight types and the
# last layer, which computes fewer tokens. SmolLM2 shows the cost of planning 30 layers.
LAYER_COUNT = 3
# The graphs of a first response: llama.cpp's warm-up, a full micro-batch and one token.
FLAGS = "-p 2,512 -n 1 -fa 0 -r 1 --no-warmup -t 1"


@dataclass(frozen=True)
class Startup:
    builds_directory: Path
    host: EmulatedHost
    # The initial contents of the dispatch record. None disables verification.
    record: bytes | None

    def get_record_path(self) -> Path:
        return self.host.work_directory / "dispatch-record"

    def prepare_command(self, model: Path, *wrapper: str) -> Command:
        """Starts the engine itself, since the launcher's guard refuses the simulated GPU."""
        bundle = self.builds_directory / "bundle-liverpool"
        config = {"shader_pack_directory": f"{bundle}/caches/llvm"}
        if self.record is not None:
            self.get_record_path().write_bytes(self.record)
            config["dispatch_record_file"] = str(self.get_record_path())
        variables = [
            f"VK_DRIVER_FILES={bundle}/driver/radeon_icd.x86_64.json",
            "RADV_DEBUG=llvm,nocompute",
            f"OLDIRON_ENGINE_CONFIG={json.dumps(config)}",
        ]
        bench: Command = [bundle / "libexec/llama", "llama-bench", "-m", model, *FLAGS.split()]
        return ["env", *variables, *wrapper, *bench]

    def measure(self, model: Path) -> list[float]:
        """Returns the GPU's estimated seconds, its submissions and the CPU's instructions."""
        simulate = self.builds_directory / "sim-liverpool/bin/simulate"
        instruction_count = count_instructions(
            lambda *wrapper: [simulate, *self.prepare_command(model, *wrapper)],
            self.host.work_directory,
        )
        profile = self.host.profile_command(self.prepare_command(model), skip_count=0)
        submission_count = sum(profile["rings"].values())
        return [profile["total"]["estimated_seconds"], submission_count, instruction_count]


def print_added_cost(name: str, measured: list[float], baseline: list[float]) -> None:
    seconds, submissions, instructions = (a - b for a, b in zip(measured, baseline, strict=True))
    total = seconds + submissions * SECONDS_PER_SUBMISSION + instructions / INSTRUCTIONS_PER_SECOND
    print_row(
        name, f"{seconds:.3f}", f"{submissions:.0f}", f"{instructions / 1e6:.0f} M", f"{total:.3f}"
    )


def main(builds_directory: Path, work_directory: Path) -> None:
    host = create_host(builds_directory, "liverpool", work_directory)
    unverified, first = Startup(builds_directory, host, None), Startup(builds_directory, host, b"")
    print_row(
        "Added to", "GPU, estimated s", "Submissions", "CPU instructions", "Total, estimated s"
    )
    print_row(*["---"] * 5)
    large = write_model(work_directory, "Qwen3-4B", "Q4_K_M", LAYER_COUNT)
    print_added_cost("Qwen3-4B, first start", first.measure(large), unverified.measure(large))

    # Results are recorded only for a model with real weights.
    small = builds_directory / "model-smollm2-135m/model.gguf"
    baseline = unverified.measure(small)
    print_added_cost("SmolLM2, first start", first.measure(small), baseline)
    later = Startup(builds_directory, host, first.get_record_path().read_bytes())
    print_added_cost("SmolLM2, later start", later.measure(small), baseline)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), Path(directory))
