"""kernels.py BUILDS [TABLE…]: compares our kernels with upstream's shaders, on emulated GPUs.

The baseline is upstream's best configuration: ACO, uncached memory, and the faster of the two
attention paths. Our kernels run with the host's default settings.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from corpus import verify_corpus
from emulated_gpu import Costs, EmulatedHost, create_host
from measurement import print_row

SMALL_MODEL, FILE_TYPE = "Qwen3-0.6B", "Q4_K_M"
PS4_BYTES_PER_SECOND = 176e9
# The second argument is llama-bench's -fa flag, since llama-bench ignores the bundle's default.
Workload = Callable[[EmulatedHost, str], Costs]


def define_generation(model: str, file_type: str = FILE_TYPE, position: int = 32) -> Workload:
    return lambda host, attention_flag: host.measure_token(
        model, file_type, attention_flag, position
    )


def define_prompt(model: str, token_count: int, file_type: str = FILE_TYPE) -> Workload:
    return lambda host, attention_flag: host.measure_prompt(
        model, file_type, token_count, attention_flag
    )


def measure_baseline(host: EmulatedHost, workload: Workload) -> Costs:
    upstream = host.with_variables(OLDIRON_KERNELS="upstream")
    results = (workload(upstream, attention_flag) for attention_flag in ("-fa 0", "-fa 1"))
    return min(results, key=lambda costs: costs["estimated_seconds"])


def format_speed(custom: Costs, upstream_costs: Costs, token_count: int) -> str:
    seconds = custom["estimated_seconds"]
    return f"{token_count / seconds:.0f} ({upstream_costs['estimated_seconds'] / seconds:.2f}x)"


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_ps4_speeds(
    aco: EmulatedHost, llvm: EmulatedHost, workloads: list[tuple[str, Workload, int]]
) -> None:
    print_header("Estimated tokens a second", "Upstream", "`liverpool-aco`", "`liverpool`")
    for name, workload, token_count in workloads:
        upstream_costs = measure_baseline(aco, workload)
        custom = (
            format_speed(workload(host, "-fa 0"), upstream_costs, token_count)
            for host in (aco, llvm)
        )
        print_row(name, f"{token_count / upstream_costs['estimated_seconds']:.0f}", *custom)


def print_counts(aco: EmulatedHost) -> None:
    workload = define_generation(SMALL_MODEL)
    upstream_costs, custom = measure_baseline(aco, workload), workload(aco, "-fa 0")
    print_header("Counted, for one token", "Upstream", "Ours", "Share")
    for metric in ("vector_slots", "memory", "dispatches", "barriers"):
        share = custom[metric] / upstream_costs[metric]
        print_row(
            metric, f"{upstream_costs[metric]:,.0f}", f"{custom[metric]:,.0f}", f"{share:.0%}"
        )


def print_bandwidth(aco: EmulatedHost, llvm: EmulatedHost) -> None:
    print_header("Q8_0, estimated share of the bandwidth", "`liverpool-aco`", "`liverpool`")
    for model in (SMALL_MODEL, *LARGER_MODELS):
        results = (define_generation(model, "Q8_0")(host, "-fa 0") for host in (aco, llvm))
        speeds = (costs["bytes_moved"] / costs["estimated_seconds"] for costs in results)
        print_row(model, *(f"{speed / PS4_BYTES_PER_SECOND:.1%}" for speed in speeds))


def print_card_speeds(builds_directory: Path, work_directory: Path) -> None:
    workloads = [(define_generation(SMALL_MODEL), 1), (define_generation(LARGER_MODELS[0]), 1)]
    workloads += [
        (define_prompt(SMALL_MODEL, 512, file_type), 512) for file_type in (FILE_TYPE, "Q8_0")
    ]
    print_header(
        "Estimated tokens a second",
        SMALL_MODEL,
        LARGER_MODELS[0],
        "A prompt of 512",
        "The same in Q8_0",
    )
    for name, attention_flag in DEFAULT_ATTENTION_FLAGS.items():
        card = create_host(builds_directory, name, work_directory)
        print_row(
            name,
            *(
                format_speed(
                    workload(card, attention_flag), measure_baseline(card, workload), count
                )
                for workload, count in workloads
            ),
        )


def run_perplexity(host: EmulatedHost, builds_directory: Path, flags: str) -> str:
    """Returns llama-perplexity's output for SmolLM2, on a text that is not in its training data."""
    model = builds_directory / "model-smollm2-135m/model.gguf"
    corpus_path = verify_corpus()
    tool = [*host.tool_prefix, "llama-perplexity", "-m", model, "-f", corpus_path, "--no-warmup"]
    base = ["--kl-divergence-base", f"{host.work_directory}/logits"]
    emulate = [f"{host.emulator}/bin/emulate", "env", *host.format_variables()]
    command = [*emulate, *tool, *base, *flags.split()]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    return process.stdout + process.stderr


def measure_divergence(host: EmulatedHost, builds_directory: Path, flags: str) -> str:
    """Compares with the logits that the last run without --kl-divergence saved."""
    output = run_perplexity(host, builds_directory, f"{flags} --kl-divergence")
    ratio, divergence = (
        float(re.findall(rf"{name} *: +(-?[\d.]+)", output)[0])
        for name in (r"Mean PPL\(Q\)/PPL\(base\)", "Mean +KLD")
    )
    return f"{ratio - 1:+.2%}, {abs(divergence):.4f}"


def print_perplexities(aco: EmulatedHost, llvm: EmulatedHost, builds_directory: Path) -> None:
    print_header(
        "Perplexity, KL divergence", "`liverpool-aco`", "`liverpool`", "`vega56`", "The CPU"
    )
    vega = create_host(builds_directory, "vega56", aco.work_directory).with_variables(
        LLAMA_ARG_FLASH_ATTN="off"
    )
    # Forced, because the planner would leave some of this model's small matrices to upstream.
    forced = [host.with_variables(OLDIRON_KERNELS="always") for host in (aco, llvm, vega)]
    for chunk_count, ubatch_sizes in ((6, [256]), (1, [8, 1])):
        size_flags = f"-c 256 -b 256 --chunks {chunk_count}"
        run_perplexity(aco.with_variables(OLDIRON_KERNELS="upstream"), builds_directory, size_flags)
        for ubatch_size in ubatch_sizes:
            flags = f"{size_flags} -ub {ubatch_size}"
            custom = (measure_divergence(host, builds_directory, flags) for host in forced)
            cpu = measure_divergence(aco, builds_directory, f"{flags} --device none")
            print_row(f"{256 * chunk_count:,} tokens, {ubatch_size} at once", *custom, cpu)


DEFAULT_ATTENTION_FLAGS = {
    "tahiti": "-fa 0",
    **dict.fromkeys(["rx580", "vega56", "raven", "radeon7"], "-fa 1"),
}
LARGER_MODELS = ("Llama-3.2-3B", "Qwen3-4B")
OTHER_FILE_TYPES = ("Q4_0", "Q5_K_M", "Q8_0", "Q3_K_S", "IQ4_XS")
GENERATION_WORKLOADS = [
    *((f"{model} Q4_K_M", define_generation(model), 1) for model in (SMALL_MODEL, *LARGER_MODELS)),
    ("Qwen3-0.6B at a depth of 4,096", define_generation(SMALL_MODEL, position=4096), 1),
    *(
        (f"Qwen3-0.6B {file_type}", define_generation(SMALL_MODEL, file_type), 1)
        for file_type in OTHER_FILE_TYPES
    ),
    ("SmolLM2-135M Q4_K_M", define_generation("SmolLM2-135M"), 1),
    *(
        (f"Qwen3-0.6B, {count} tokens at once", define_prompt(SMALL_MODEL, count), count)
        for count in (2, 8)
    ),
]
OTHER_SHAPES = ("Gemma-3-1B", "Qwen2.5-1.5B", "TinyLlama")
UNTUNED_SHAPES = ("Qwen2.5-0.5B", "Granite-3-2B", "Phi-3-mini")
SHAPE_WORKLOADS = [
    (f"{model} Q4_K_M", define_generation(model), 1) for model in (*OTHER_SHAPES, *UNTUNED_SHAPES)
]
LARGER_WORKLOADS = [
    (f"{model} {file_type}", define_generation(model, file_type), 1)
    for model in LARGER_MODELS
    for file_type in OTHER_FILE_TYPES
]
PROMPT_WORKLOADS = [
    (f"{model}, a prompt of {token_count}", define_prompt(model, token_count), token_count)
    for token_count in (64, 512)
    for model in (SMALL_MODEL, *LARGER_MODELS)
]


def main(builds_directory: Path, table_names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as work_directory:
        aco, llvm = (
            create_host(builds_directory, name, Path(work_directory))
            for name in ("liverpool-aco", "liverpool")
        )
        tables: dict[str, Callable[[], None]] = {
            "counts": lambda: print_counts(aco),
            "generation": lambda: print_ps4_speeds(aco, llvm, GENERATION_WORKLOADS),
            "larger": lambda: print_ps4_speeds(aco, llvm, LARGER_WORKLOADS),
            "shapes": lambda: print_ps4_speeds(aco, llvm, SHAPE_WORKLOADS),
            "bandwidth": lambda: print_bandwidth(aco, llvm),
            "prompt": lambda: print_ps4_speeds(aco, llvm, PROMPT_WORKLOADS),
            "perplexity": lambda: print_perplexities(aco, llvm, builds_directory),
            "cards": lambda: print_card_speeds(builds_directory, Path(work_directory)),
        }
        for name in table_names or tables:
            tables[name]()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
