"""commands.py BUILDS: times the other commands, on a typical input and on a much larger one."""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from gguf_writer import create_writer
from measurement import Command, measure_command, measure_medians, print_row
from shapes import MODELS

BUILDS_DIRECTORY = Path(sys.argv[1])
OLDIRON = BUILDS_DIRECTORY / "oldiron/bin/oldiron"
SIMULATE = BUILDS_DIRECTORY / "sim-liverpool/bin/simulate"
LIVERPOOL = BUILDS_DIRECTORY / "bundle-liverpool"
SOFTWARE = BUILDS_DIRECTORY / "bundle-software"
SMOLLM2 = BUILDS_DIRECTORY / "model-smollm2-135m/model.gguf"
LOG_LINE = (
    "Jan 02 08:00:01 ps4 llama-server[812]: \x1b[32mslot update: id 0 | n_past = 512\x1b[0m\n"
)


def write_repeated(path: Path, text: str, repeat_count: int = 1) -> Path:
    with path.open("w") as file:
        file.writelines(text for _ in range(repeat_count))
    return path


def write_vocabulary_header(work_directory: Path, token_count: int) -> Path:
    """The tokenizer accounts for most of a GGUF header's size."""
    path = work_directory / f"{token_count}.gguf"
    writer = create_writer(path, MODELS["Qwen3-4B"])
    writer.add_token_list([f"word{index}" for index in range(token_count)])
    writer.add_token_merges([f"word {index}" for index in range(token_count)])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def measure_launcher_overhead_ms(work_directory: Path) -> float:
    """Times a guarded launch after a passed self-test, with an engine that exits immediately."""
    bundle = work_directory / "instant"
    shutil.copytree(SOFTWARE.resolve(), bundle)
    engine = bundle / "libexec/llama"
    engine.parent.chmod(0o755)
    engine.rename(engine.with_name("real"))
    write_repeated(engine, '#!/bin/sh\n[ "$1" = llama-cli ] || exec "${0%/*}/real" "$@"\n').chmod(
        0o755
    )
    commands: list[Command] = [[bundle / "bin/llama-cli"], [engine, "llama-cli"]]
    measure_command(commands[0], work_directory)
    guarded, direct = measure_medians(
        [partial(measure_seconds, command, work_directory) for command in commands], 200
    )
    return (guarded - direct) * 1000


def measure_seconds(command: Command, work_directory: Path) -> float:
    return measure_command(command, work_directory).seconds


def main(work_directory: Path) -> None:
    def print_timing(
        title: str, command: Command, expected_status: int = 0, round_count: int = 5
    ) -> None:
        first_usage = measure_command(command, work_directory, expected_status)
        (seconds,) = measure_medians(
            [lambda: measure_command(command, work_directory, expected_status).seconds], round_count
        )
        print_row(title, f"{seconds * 1000:.0f}", f"{first_usage.peak_mib:.0f}")

    print_row("Command", "ms", "Peak MiB")
    print_row(*["---"] * 3)
    host_yaml = "gpu: {chip: ps4, vram: 1 GB}\ncpu: jaguar\nuserland: noble\nenv:\n"
    variables = "".join(f"  A{index}: {index}\n" for index in range(50_000))
    print_timing("`plan`", [OLDIRON, "plan", "liverpool"])
    print_timing(
        "`plan`, 50,000 variables",
        [OLDIRON, "plan", write_repeated(work_directory / "big.yaml", host_yaml + variables)],
    )
    print_timing("`generate --check`", [OLDIRON, "generate", "--check"])
    print_timing("`fetch`, store filled", [OLDIRON, "fetch"])
    print_timing(
        "`build`, repeated", [OLDIRON, "build", "liverpool", "--out", work_directory / "dist"]
    )
    for title, size in [("1 MB", 10**6), ("1 GB", 10**9)]:
        log = write_repeated(work_directory / "log", LOG_LINE * 1000, size // len(LOG_LINE) // 1000)
        print_timing(f"`diagnose`, {title} in colour", [OLDIRON, "diagnose", log], round_count=1)

    ironctl = LIVERPOOL / "bin/ironctl"
    print_timing(
        "the guard's self-test, simulated",
        [SIMULATE, LIVERPOOL / "bin/llama-bench"],
        expected_status=78,
    )
    print_timing("`check`, simulated", [SIMULATE, ironctl, "check"], expected_status=1)
    print_timing("`report`, simulated", [SIMULATE, ironctl, "report"])
    print_timing("`fit`, the list", [ironctl, "fit"])
    for token_count in (250_000, 2_500_000):
        print_timing(
            f"`fit`, {token_count:,} tokens",
            [ironctl, "fit", write_vocabulary_header(work_directory, token_count)],
        )
    print_timing("`doctor`", [SOFTWARE / "bin/ironctl", "doctor"])
    print_timing("`warm`, SmolLM2, simulated", [SIMULATE, ironctl, "warm", SMOLLM2], round_count=1)
    for prompt_count in (10, 100):
        prompts = write_repeated(work_directory / f"prompts{prompt_count}", "hello\n", prompt_count)
        self_test_model = SOFTWARE / "share/self-test.gguf"
        batch: Command = [
            SOFTWARE / "bin/ironctl",
            "batch",
            prompts,
            "-m",
            self_test_model,
            "--raw",
            "-n",
            "1",
        ]
        usage = measure_command([*batch, "--", "--device", "none"], work_directory)
        print_row(
            f"`batch`, {prompt_count} prompts, CPU",
            f"{usage.seconds * 1000:.0f}",
            f"{usage.peak_mib:.0f}",
        )
        print_timing(f"`batch`, {prompt_count} prompts, all done", batch)
    print_row("what the launcher adds", f"{measure_launcher_overhead_ms(work_directory):.1f}", "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
