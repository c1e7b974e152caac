"""on_emulator.py CHECK: one of the checks on the emulated GPU. Nix gives the paths as variables."""

import json
import os
import random
import re
import string
import subprocess
import sys
from collections.abc import Container
from pathlib import Path
from typing import Any

Json = dict[str, Any]

BUNDLE, COMPILER = Path(os.environ["bundle"]), os.environ["compiler"]
EMULATE = Path(os.environ["emu"], "bin/emulate")
MODEL = Path(os.environ["model"], "model.gguf")
PLAN = json.loads((BUNDLE / "manifest.json").read_text())["plan"]
TINY = BUNDLE / "share/self-test.gguf"
# A carve-out that SmolLM2's weights do not fit in, as a larger model's do not fit in a real one.
SMALL_VRAM = [f"AMDGPU_{name}={64 << 20}" for name in ("SIM_VRAM", "EMU_VRAM_BYTES")]
GPU_FAULT_STATUS = 74
# The head size, prompt and flags. A byte is a token, and 4 tokens come first. So the last prompt
# ends in a micro-batch of 4 after 1,024 cells, which is the first graph with that fusion.
# With these prompts no two logits are so close that rounding decides the text.
BITNET_CASES: list[tuple[int, str, list[str]]] = [
    (96, "hello", []),
    (64, "tensor", ["-ctk", "q8_0"]),
    (64, "".join(random.Random(7).choices(string.ascii_uppercase, k=1024)), []),
]


def emulate(
    *command: str | Path, statuses: Container[int] = (0,)
) -> subprocess.CompletedProcess[str]:
    # Where the sandbox's C library is, for the emulator in front of `env`. The launcher drops it.
    env = os.environ | {"LD_LIBRARY_PATH": str(Path(os.environ["OLDIRON_LOADER"]).parent)}
    done = subprocess.run(
        [EMULATE, *command], env=env, capture_output=True, errors="backslashreplace", timeout=1800
    )
    assert done.returncode in statuses, f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def apply_compiler_tuning() -> None:
    """As `ironctl tune --apply` would."""
    tuning = {"version": 1, "applied": {"compiler": COMPILER, "env": {}}, "trials": []}
    directory = Path.home() / ".local/state/oldiron"
    directory.mkdir(parents=True)
    (directory / f"tuning-{PLAN['host']}.json").write_text(json.dumps(tuning))


def run_check(status: int) -> Json:
    done = emulate(BUNDLE / "bin/ironctl", "check", "--json", statuses=[status])
    result: Json = json.loads(done.stdout)
    for step in result["steps"]:
        print(f"{step['name']}: {step['detail']}")
    assert (result["evidence"], result["compiler"]) == ("emulated", COMPILER), result
    return result


def check_self_test_passes() -> None:
    cache = run_check(status=0)["shader_cache"]
    assert cache["hits"] > 0 and cache["misses"] == 0, cache


def check_upstream_shaders_fail() -> None:
    """With ours on, the test model hardly uses llama.cpp's shaders, so only their cases fail."""
    for kernels, step in (("own", "kernels"), ("upstream", "batch")):
        os.environ["OLDIRON_KERNELS"] = kernels
        result = run_check(status=1)
        assert result["failure"]["cause"] == "wrong-answer", result
        assert result["steps"][-1]["name"] == step, result
        if kernels == "own":
            assert re.search(r"`(q\w+ in rows|attention) ", result["failure"]["detail"]), result


def check_replay() -> None:
    flash_attention = PLAN["defaults"].get("LLAMA_ARG_FLASH_ATTN", "auto")
    config = {"context_params": {"flash_attention": flash_attention}}

    def run_logits_probe(*variables: str) -> tuple[str, int]:
        probe = [os.environ["OLDIRON_LOADER"], str(BUNDLE / "libexec/llama"), "probe-logits"]
        settings = [f"{name}={value}" for name, value in (PLAN["defaults"] | PLAN["env"]).items()]
        settings += [
            f"RADV_DEBUG={PLAN['env'].get('RADV_DEBUG', '').replace('llvm', '')},{COMPILER}",
            f"VK_DRIVER_FILES={BUNDLE}/driver/radeon_icd.x86_64.json",
            "GGML_VK_REPLAY_STATS=1",
            f"OLDIRON_ENGINE_CONFIG={json.dumps(config)}",
        ]
        done = emulate("env", *settings, *variables, *probe, TINY, "gpu")
        return done.stdout, sum(map(int, re.findall(r"replayed (\d+) of", done.stderr)))

    logits, replayed = run_logits_probe()
    assert replayed > 0, "replay did not engage"
    assert (logits, 0) == run_logits_probe("GGML_VK_DISABLE_REPLAY=1")
    print(f"{replayed} graphs were replayed, and all {len(logits)} bytes of logits are the same")


def run_completion(*variables: str) -> tuple[str, Json]:
    flags = ["-m", str(MODEL), "-p", "The capital of France is", "-n", "2", "--temp", "0"]
    command = [BUNDLE / "bin/llama-completion", *flags, "-c", "512", "-no-cnv", "--no-warmup"]
    done = emulate("--profile", "profile.json", "env", *variables, *map(str, command))
    return done.stdout, json.loads(Path("profile.json").read_text())


def find_violations(profile: Json) -> set[str]:
    """Of the defaults that owners report to be safe and fast."""
    bytes_moved = dict.fromkeys(["vram", "uncached-gtt", "cached-gtt"], 0)
    for buffers in profile["buffers"]:
        bytes_moved[buffers["place"]] += buffers["bytes_moved"]
    print(f"rings {profile['rings']}, bytes moved {bytes_moved}")
    violations = {
        "compute ring": "compute" in profile["rings"],
        "FLAT": profile["total"]["flat"] > 0,
        "scratch": profile["total"]["scratch"] > 0,
        # The weights are staged there once. If they stayed there, each token would read them again.
        "cached memory": bytes_moved["cached-gtt"] > 1.1 * MODEL.stat().st_size,
        "carve-out unused": bytes_moved["vram"] < 1 << 20,
        "none of our kernels": not any("gcn_" in it["name"] for it in profile["pipelines"]),
        "flash attention": any("flash_attn" in it["name"] for it in profile["pipelines"]),
    }
    return {name for name, is_violated in violations.items() if is_violated}


def check_ps4_defaults() -> None:
    text, _ = run_completion()
    print(text.strip())
    assert "is Paris" in text

    def find_violations_with(*variables: str) -> set[str]:
        # With no guard, the profile contains only the completion.
        return find_violations(run_completion("OLDIRON_UNCHECKED=1", *SMALL_VRAM, *variables)[1])

    assert find_violations_with() == set()
    assert find_violations_with("AMDGPU_EMU_VRAM_BYTES=0") == {"carve-out unused"}
    others = ["RADV_DEBUG=-nocompute", "RADV_CACHED_SPILL=1", "LLAMA_ARG_FLASH_ATTN=on"]
    expected = {"compute ring", "cached memory", "flash attention", "none of our kernels"}
    assert find_violations_with("OLDIRON_KERNELS=upstream", *others) >= expected


def complete_bitnet(
    head_size: int, prompt: str, flags: list[str], device: str = "Vulkan0"
) -> subprocess.CompletedProcess[str]:
    model = Path(os.environ["testModels"], f"bitnet-{head_size}.gguf")
    command = [str(BUNDLE / "bin/llama-completion"), "-m", str(model), "--device", device, *flags]
    command += ["-p", prompt, "-c", "2048", "-n", "6", "--temp", "0", "--ignore-eos", "-no-cnv"]
    # The fault reads uninitialized memory, so a run may also stop at a NaN.
    return emulate(*command, "--no-display-prompt", statuses=[0, GPU_FAULT_STATUS])


def read_dispatch_record() -> list[str]:
    files = (Path.home() / ".local/state/oldiron").glob("**/dispatches-*")
    return [line for file in files for line in file.read_text().splitlines()]


def check_bitnet() -> None:
    for case in BITNET_CASES:
        expected = complete_bitnet(*case, device="none").stdout
        assert complete_bitnet(*case).stdout == expected and len(expected) > 6, case
    assert {line.split()[0] for line in read_dispatch_record()} == {"passed"}


def check_verifier_corrects_bitnet() -> None:
    """The bundle has the fault of fusing a norm onto attention's permuted result."""
    os.environ["OLDIRON_MUTATION"] = "norm-after-permute"
    for case in BITNET_CASES:
        expected = complete_bitnet(*case, device="none").stdout
        os.environ["OLDIRON_UNCHECKED"] = "1"
        assert complete_bitnet(*case).stdout != expected, case
        del os.environ["OLDIRON_UNCHECKED"]

        earlier_record, first_run = read_dispatch_record(), complete_bitnet(*case)
        record = read_dispatch_record()
        failures = [line for line in set(record) - set(earlier_record) if line.startswith("failed")]
        print(case[0], *failures, sep="\n")
        assert failures and all(" MUL_MAT_SPLIT_RMS_NORM at " in line for line in failures)
        for run in (first_run, complete_bitnet(*case)):
            assert run.stdout == expected and "(dispatch-mismatch)" in run.stderr, run
        assert read_dispatch_record() == record, "the second run verified something again"


if __name__ == "__main__":
    apply_compiler_tuning()
    globals()[sys.argv[1]]()
