"""calibration.py BUILDS [--record]: compares the emulator's estimates with reported timings.

Exits with 1 if an estimate is outside the tolerance, or has drifted from data/calibration.json.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from calibration_report import Comparison, report_calibration
from emulated_gpu import SKIP_ALL, Costs, EmulatedHost, create_host, sum_costs
from shapes import MODELS
from sparse_models import write_model

SMALL_MODEL, LARGE_MODEL = "Qwen3-0.6B", "Qwen3-4B"
JAGUAR_CLOCK_HZ = 1.6e9


def sum_over_pipelines(costs: Costs, metric: str, name_prefix: str) -> float:
    return sum(value for key, value in costs.items() if key.startswith(f"{metric} {name_prefix}"))


def compute_gemv_bandwidth(costs: Costs, weight_type: str) -> float:
    name = f"mul_mat_vec_{weight_type}"
    seconds = sum_over_pipelines(costs, "estimated_seconds", name)
    return sum_over_pipelines(costs, "bytes_moved", name) / seconds / 1e9


def compute_small_dispatch_microseconds(costs: Costs) -> float:
    """Of the contiguous copy after attention, which moves 8 KiB between two barriers."""
    name = "contig_cpy"
    return (
        1e6
        * sum_over_pipelines(costs, "estimated_seconds", name)
        / sum_over_pipelines(costs, "dispatches", name)
    )


def estimate_prompt_speed(host: EmulatedHost, ubatch_size: int) -> float:
    """Tokens per second for pp512, from one micro-batch in each half, excluding its logits."""
    seconds = 0.0
    for start in (128, 384):
        # With -b equal to -ub, both runs make the same submissions up to the last micro-batch.
        flags = f"-fa 0 -n 0 -ub {ubatch_size} -b {ubatch_size}"
        baseline_flags, full_flags = (
            f"{flags} -p {token_count}" for token_count in (start, start + ubatch_size)
        )
        costs = host.measure_extra_work(SMALL_MODEL, "Q4_K_M", baseline_flags, full_flags)
        seconds += costs["estimated_seconds"] - sum_over_pipelines(
            costs, "estimated_seconds", "mul_mat_vec"
        )
    return 2 * ubatch_size / seconds


def count_cpu_instructions_per_token(host: EmulatedHost, flags: str) -> float:
    model = write_model(host.work_directory, SMALL_MODEL, "Q4_K_M", MODELS[SMALL_MODEL].layer_count)

    def count_for_prompt(token_count: int) -> int:
        valgrind = [
            "valgrind",
            "--tool=callgrind",
            "--trace-children=yes",
            "--callgrind-out-file=/dev/null",
        ]
        bench: list[str | Path] = [
            *host.tool_prefix,
            "llama-bench",
            "-m",
            model,
            *f"-r 1 -t 1 -n 0 -p {token_count} {flags}".split(),
        ]
        command = [
            f"{host.emulator}/bin/emulate",
            f"--skip={SKIP_ALL}",
            "env",
            *host.format_variables(),
        ]
        process = subprocess.run(
            [*command, *valgrind, *bench, "--no-warmup"], capture_output=True, check=True
        )
        return int(re.findall(rb"Collected : (\d+)", process.stderr)[-1])

    return (count_for_prompt(24) - count_for_prompt(8)) / 16


def estimate_single_token_prompt_speed(host: EmulatedHost) -> float:
    """Tokens per second for pp512 at `-ub 1 -b 2`.

    Every second token has logits, so llama.cpp rebuilds and records the graph for each token while
    the GPU runs. The slower of the two limits the speed. The CPU is assumed to retire one
    instruction per cycle.
    """
    flags, seconds = "-fa 0 -ub 1 -b 2", 0.0
    for start in (128, 384):
        baseline_flags, full_flags = (
            f"{flags} -n 0 -d {start} -p {token_count}" for token_count in (2, 4)
        )
        costs = host.measure_extra_work(SMALL_MODEL, "Q4_K_M", baseline_flags, full_flags)
        seconds += costs["estimated_seconds"] / 4
    return 1 / max(seconds, count_cpu_instructions_per_token(host, flags) / JAGUAR_CLOCK_HZ)


def estimate_gemm_teraflops(host: EmulatedHost, file_type: str) -> float:
    """From one layer's 4096x512x4096 and 1024x512x4096 GEMMs. The report timed 4096x512x14336."""
    costs = sum_costs(
        host.profile_bench(
            write_model(host.work_directory, "Llama-3-8B", file_type, 1),
            "-n 0 -p 512 -fa 0",
            1,
        )
    )
    return (
        2
        * 512
        * 4096
        * 2
        * (4096 + 1024)
        / sum_over_pipelines(costs, "estimated_seconds", "matmul_quant")
        / 1e12
    )


def compute_rate(costs: Costs) -> float:
    return 1 / costs["estimated_seconds"]


def require_rows_patch(host: EmulatedHost) -> None:
    """Exits unless GGML_VK_K_QUANT_ROWS changes the instruction counts of upstream's GEMV."""
    model = write_model(host.work_directory, SMALL_MODEL, "Q4_K_M", 1)
    slot_counts = set()
    for row_count in ("2", "4"):
        configured = host.with_variables(GGML_VK_K_QUANT_ROWS=row_count)
        costs = sum_costs(configured.profile_bench(model, "-p 0 -n 1 -fa 0", 1))
        slot_counts.add(sum_over_pipelines(costs, "vector_slots", "mul_mat_vec_q4_k"))
    if len(slot_counts) == 1:
        sys.exit(
            f"error: GGML_VK_K_QUANT_ROWS has no effect on {host.tool_prefix[0]}: use a bundle "
            "with benchmarks/ggml-vulkan-rows, which `scripts/bench calibration` builds."
        )


def compare_consoles(ps4: EmulatedHost, pro: EmulatedHost) -> Iterator[Comparison]:
    for name, host, prompt, generation in (("PS4", ps4, 796, 75.0), ("PS4 Pro", pro, 855, 86.7)):
        yield Comparison(
            name,
            "0.6B Q4_K_M pp512, t/s (fitted)",
            512 * compute_rate(host.measure_prompt(SMALL_MODEL, "Q4_K_M", 512, "-fa 0")),
            prompt,
        )
        yield Comparison(
            name,
            "0.6B Q4_K_M tg128, t/s (fitted)",
            compute_rate(host.measure_token(SMALL_MODEL, "Q4_K_M", "-fa 0", 64)),
            generation,
        )
    without_flash, flash = (
        pro.measure_token(SMALL_MODEL, "Q8_0", f"-fa {enabled}") for enabled in (0, 1)
    )
    yield Comparison("PS4 Pro", "0.6B Q8_0 tg64, t/s (fitted)", compute_rate(without_flash), 110.1)
    yield Comparison("PS4 Pro", "The same with flash attention (fitted)", compute_rate(flash), 73.0)
    dispatch_count = sum_over_pipelines(flash, "dispatches", "flash_attn")
    yield Comparison(
        "PS4 Pro",
        "One call of it, µs",
        1e6 * sum_over_pipelines(flash, "estimated_seconds", "flash_attn") / dispatch_count,
        210,
    )
    spilled = pro.with_variables(AMDGPU_EMU_VRAM_BYTES="0", RADV_CACHED_SPILL="1")
    yield Comparison(
        "PS4 Pro",
        "The same from CPU-cached memory, t/s",
        compute_rate(spilled.measure_token(SMALL_MODEL, "Q8_0", "-fa 1")),
        23.0,
    )
    yield Comparison(
        "PS4",
        "0.6B pp512 at `-ub 1 -b 2`, with the CPU's part, t/s",
        estimate_single_token_prompt_speed(ps4),
        56.2,
    )
    for ubatch_size, reported in ((64, 714), (16, 195)):
        yield Comparison(
            "PS4 Pro",
            f"0.6B pp512 at `-ub {ubatch_size}`, t/s",
            estimate_prompt_speed(pro, ubatch_size),
            reported,
        )
    costs_by_row_count = {}
    for row_count, reported_speed in ((2, 21.8), (4, 22.4), (8, 22.6), (16, 20.6)):
        costs_by_row_count[row_count] = pro.with_variables(
            GGML_VK_K_QUANT_ROWS=str(row_count)
        ).measure_token(LARGE_MODEL, "Q4_K_M", "-fa 0")
        yield Comparison(
            "PS4 Pro",
            f"4B Q4_K_M tg64, {row_count} rows a group, t/s" + " (fitted)" * (row_count == 4),
            compute_rate(costs_by_row_count[row_count]),
            reported_speed,
        )
    yield Comparison(
        "PS4 Pro",
        "Q8_0 read by its product, GB/s",
        compute_gemv_bandwidth(without_flash, "q8_0"),
        100,
        121,
    )
    yield Comparison(
        "PS4 Pro", "Q6_K", compute_gemv_bandwidth(costs_by_row_count[4], "q6_k"), 83, 91
    )
    yield Comparison(
        "PS4 Pro",
        "IQ4_XS",
        compute_gemv_bandwidth(pro.measure_token(LARGE_MODEL, "IQ4_XS", "-fa 0"), "iq4_xs"),
        58,
        66,
    )
    yield Comparison(
        "PS4 Pro", "Q4_K", compute_gemv_bandwidth(costs_by_row_count[4], "q4_k"), 49, 54
    )
    yield Comparison(
        "PS4 Pro",
        "A small dispatch with its barrier, µs",
        compute_small_dispatch_microseconds(without_flash),
        7.6,
    )


def compare_at_depth(pro: EmulatedHost) -> Iterator[Comparison]:
    for name, model, file_type, reported in (
        ("0.6B", SMALL_MODEL, "Q8_0", (79.4, 66.0)),
        ("4B", LARGE_MODEL, "Q4_K_M", (20.4, 19.5)),
    ):
        workloads = (
            f"{name} {file_type} tg64 at a depth of 1,024, t/s",
            "The same with flash attention",
        )
        for flash, workload in enumerate(workloads):
            costs = pro.measure_token(model, file_type, f"-fa {flash}", 1024 + 32)
            yield Comparison("PS4 Pro", workload, compute_rate(costs), reported[flash])


def compare_cards(tahiti: EmulatedHost, polaris: EmulatedHost) -> Iterator[Comparison]:
    dispatch = compute_small_dispatch_microseconds(
        tahiti.measure_token(SMALL_MODEL, "Q8_0", "-fa 0")
    )
    yield Comparison("Tahiti", "A small dispatch with its barrier, µs", dispatch, 3, 14)
    rx470 = polaris.with_variables(
        AMDGPU_EMU_CUS="32",
        AMDGPU_SIM_CUS="32",
        AMDGPU_EMU_CLOCK_MHZ="900",
        AMDGPU_EMU_BANDWIDTH="211",
    )
    for file_type, reported in (("Q4_0", 2.40), ("Q8_0", 2.37)):
        yield Comparison(
            "RX 470",
            f"{file_type} matrix product, TFLOPS",
            estimate_gemm_teraflops(rx470, file_type),
            reported,
        )
    yield Comparison(
        "RX 580",
        "4B Q4_K_M generation, t/s",
        compute_rate(polaris.measure_token(LARGE_MODEL, "Q4_K_M", "-fa 1")),
        44.7,
    )


def main(builds_directory: Path, update_record: bool) -> int:
    with tempfile.TemporaryDirectory() as work_directory:
        # The reported configuration: ACO and upstream's shaders. One bundle serves all four chips.
        bundle = builds_directory / "calibration/liverpool-aco"
        ps4 = create_host(builds_directory, "liverpool-aco", Path(work_directory), bundle)
        ps4 = ps4.with_variables(OLDIRON_KERNELS="upstream", GGML_VK_DISABLE_REPLAY="1")
        require_rows_patch(ps4)
        pro, tahiti, polaris = (
            replace(ps4, emulator=builds_directory / f"emu-{name}")
            for name in ("gladius", "tahiti", "rx580")
        )
        comparisons = chain(
            compare_consoles(ps4, pro), compare_at_depth(pro), compare_cards(tahiti, polaris)
        )
        return report_calibration(comparisons, update_record)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", type=Path, help="the directory that scripts/bench fills")
    parser.add_argument("--record", action="store_true", help="replace the recorded estimates")
    arguments = parser.parse_args()
    sys.exit(main(arguments.builds, arguments.record))
