"""versus_recipe.py BUILDS: compares the bundles with the hand recipe, on the simulated
Liverpool."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from architectures import ModelShape
from gguf import GGMLQuantizationType
from gguf_writer import write_header
from measurement import Command, count_instructions, measure_command, measure_medians, print_row
from precompiled_headers import get_tensor_type

BUILDS_DIRECTORY = Path(sys.argv[1])
BUNDLE_NAMES = ["recipe-liverpool", "liverpool", "liverpool-aco"]
SMOLLM2 = BUILDS_DIRECTORY / "model-smollm2-135m/model.gguf"
MAIN_JOB_FLAGS = "-p 128 -n 64"
MANY_SHAPES_FLAGS = "-r 1 -p 1,2,3,5,8,11,30,47,100,300,700 -n 2 -d 0,900,5000 -ub 24,512"
# Not among the shapes whose shaders are precompiled.
UNSEEN_SHAPE = ModelShape("qwen3", 1536, 4096, 12, 4, 128, vocab_size=49152, layer_count=20)


def unpack_bundle(name: str, directory: Path) -> Path:
    subprocess.run(
        ["tar", "-xf", BUILDS_DIRECTORY / f"tarball-{name}", "-C", directory], check=True
    )
    return directory / name


def build_bench_command(bundle: Path, model: Path, flags: str, *wrapper: str) -> Command:
    ironctl = bundle / "bin/ironctl"
    tool: Command = [ironctl, "run", "--unchecked", "llama-bench"]
    if not ironctl.exists():
        tool = [bundle / "bin/llama-bench"]
    return [
        BUILDS_DIRECTORY / "sim-liverpool/bin/simulate",
        *wrapper,
        *tool,
        "-m",
        model,
        *flags.split(),
    ]


def count_compiled_shaders(model: Path, flags: str, bundle: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        measure_command(build_bench_command(bundle, model, flags), Path(cache))
        # Mesa's cache has two entries per pipeline: the pipeline and its shader.
        return len(list(Path(cache).glob("**/mesa_shader_cache/??/*"))) / 2


def measure_first_run_seconds(bundle: Path) -> float:
    with tempfile.TemporaryDirectory() as directory:
        return measure_command(
            build_bench_command(
                unpack_bundle(bundle.name, Path(directory)), SMOLLM2, MAIN_JOB_FLAGS
            ),
            Path(directory),
        ).seconds


def count_million_instructions_per_token(model: Path, token_count: int, bundle: Path) -> float:
    def count_for_tokens(generated_count: int) -> int:
        flags = f"-p 0 -n {generated_count} -r 1"
        # A short run can exit before Mesa has written its cache, so run several times.
        for _ in range(3):
            measure_command(build_bench_command(bundle, model, flags), bundle.parent)
        return count_instructions(partial(build_bench_command, bundle, model, flags), bundle.parent)

    return (count_for_tokens(16 + token_count) - count_for_tokens(16)) / token_count / 1e6


def measure_peak_mib(bundle: Path) -> float:
    generate = build_bench_command(bundle, SMOLLM2, "-p 0 -n 256")
    measure_command(generate, bundle.parent)
    return measure_command(generate, bundle.parent).peak_mib


def get_tarball_mb(bundle: Path) -> float:
    return (BUILDS_DIRECTORY / f"tarball-{bundle.name}").stat().st_size / 1e6


def main(work_directory: Path) -> None:
    bundles = [unpack_bundle(name, work_directory) for name in BUNDLE_NAMES]
    unseen = work_directory / "unseen.gguf"
    write_header(
        unseen, UNSEEN_SHAPE, partial(get_tensor_type, weight_type=GGMLQuantizationType.Q4_K)
    )
    os.truncate(unseen, 2 << 30)

    def print_comparison(
        title: str, measure: Callable[[Path], float], digits: int, round_count: int = 1
    ) -> None:
        values = measure_medians([partial(measure, bundle) for bundle in bundles], round_count)
        print_row(title, *(f"{value:.{digits}f}" for value in values))

    print_row("Measure", *BUNDLE_NAMES)
    print_row(*["---"] * 4)
    print_comparison(
        "Shaders compiled, main job", partial(count_compiled_shaders, SMOLLM2, MAIN_JOB_FLAGS), 0
    )
    print_comparison(
        "Shaders compiled, many shapes",
        partial(count_compiled_shaders, SMOLLM2, MANY_SHAPES_FLAGS),
        0,
    )
    print_comparison(
        "Shaders compiled, unseen model",
        partial(count_compiled_shaders, unseen, MANY_SHAPES_FLAGS),
        0,
    )
    print_comparison(
        "First main job after unpacking, s", measure_first_run_seconds, 3, round_count=5
    )
    for title, model, token_count in [
        ("", SMOLLM2, 128),
        (", 1024", SMOLLM2, 1024),
        (", unseen", unseen, 128),
    ]:
        measure = partial(count_million_instructions_per_token, model, token_count)
        print_comparison(f"Million instructions a token{title}", measure, 2)
    print_comparison("Tarball, MB", get_tarball_mb, 1)
    print_comparison("Peak memory, MiB", measure_peak_mib, 0, round_count=3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
