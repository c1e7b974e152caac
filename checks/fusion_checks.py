"""fusion_checks.py CHECK COMMAND…: judges fusions.cpp or architectures.cpp, which COMMAND runs."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

CUSTOM_DISPATCHES = {
    "ATTENTION",
    "MUL_MAT",
    "MUL_MAT_BIAS",
    "MUL_MAT_MASK_SKIP",
    "MUL_MAT_PERMUTE_CONT",
    "MUL_MAT_SPLIT_RMS_NORM",
    "MUL_MAT_SWIGLU",
}
# The values of OLDIRON_MUTATION that mutations.diff reads, and the dispatch that each breaks.
MUTATIONS = {
    "norm-after-permute": "MUL_MAT_SPLIT_RMS_NORM",
    "swapped-gate": "MUL_MAT_SWIGLU",
    "unwritten-last-row": "MUL_MAT",
    "deep-attention-scale": "ATTENTION",
}
MUTATED_GRAPH_COUNT = 60
# Of the norm of a batch's logits, as in the self-test. The CPU quantizes activations to 8 bits.
LOGIT_TOLERANCE = 0.1


def run_program(command: list[str], **variables: str) -> tuple[dict[str, Any], dict[str, float]]:
    """Returns the summary, and each verified dispatch's largest error over its tolerance."""
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout}\n{done.stderr}"
    verified = re.findall(r"^verified (\w+) \d+ times, at most (\S+)", done.stdout, re.MULTILINE)
    print(*re.findall(r"^seed .*\n", done.stdout, re.MULTILINE), sep="", end="")
    return json.loads(done.stdout.splitlines()[-1]), {name: float(it) for name, it in verified}


def check_random_graphs(command: list[str]) -> None:
    summary, error_ratios = run_program([*command, "1", os.environ["graphCount"]])
    print(summary, error_ratios)
    assert summary.pop("graphs") > 0 and not any(summary.values())
    assert error_ratios.keys() >= CUSTOM_DISPATCHES


def check_mutated_random_graphs(command: list[str]) -> None:
    """The property test finds each fault, and the verifier disables that dispatch and no other."""
    for mutation, dispatch in MUTATIONS.items():
        arguments = [*command, "1", str(MUTATED_GRAPH_COUNT)]
        summary, error_ratios = run_program(arguments, OLDIRON_MUTATION=mutation)
        print(mutation, summary)
        assert summary["wrong_fused"] > 0 and summary["wrong_verified"] == 0
        assert {name for name, ratio in error_ratios.items() if ratio > 1} == {dispatch}


def check_architectures(command: list[str]) -> None:
    models = sorted(Path(os.environ["models"]).iterdir())
    runs = [(model, kind) for model in models for kind in ("Q8_0", "Q4_K_M")]
    sample = sorted(random.Random(1).sample(runs, len(runs) // int(os.environ["samplePeriod"])))
    failures = []
    dispatches: dict[str, float] = {}
    for model, kind in sample:
        summary, error_ratios = run_program([*command, kind, str(model)])
        print(model.stem, kind, summary, flush=True)
        for name, ratio in error_ratios.items():
            dispatches[name] = max(ratio, dispatches.get(name, 0))
        if summary["mismatches"] > 0 or max(summary["errors"]) > LOGIT_TOLERANCE:
            failures.append(f"{model.stem} {kind}")
    print(f"{len(sample)} runs of {len(models)} models; largest error ratios: {dispatches}")
    assert not failures, failures
    assert "MUL_MAT" in dispatches, "none of our kernels ran"


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2:])
