"""same_logits.py BUILDS [MANIFEST]: compares our llama.cpp's logits with the recipe's.

Both use the PS4's shaders. The driver is lavapipe, or the one that the ICD manifest MANIFEST names.
"""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

from measurement import Command, print_row

BUILDS_DIRECTORY = Path(sys.argv[1])
LAVAPIPE = BUILDS_DIRECTORY / "bundle-software/driver/lvp_icd.x86_64.json"
RECIPE = BUILDS_DIRECTORY / "recipe-liverpool"
DISABLED_FEATURES = "F16 DOT2 INTEGER_DOT_PRODUCT BFLOAT16 COOPMAT COOPMAT2"
ENVIRONMENT = {
    **os.environ,
    **{f"GGML_VK_DISABLE_{feature}": "1" for feature in DISABLED_FEATURES.split()},
    "VK_DRIVER_FILES": sys.argv[2] if len(sys.argv) > 2 else str(LAVAPIPE),
    "GGML_VK_VISIBLE_DEVICES": "0",
}
SERVERS: dict[str, Command] = {
    "recipe": [RECIPE / "libexec/llama-server"],
    "oldiron": [BUILDS_DIRECTORY / "bundle-liverpool/libexec/llama", "llama-server"],
}
# The context grows past 256 KV cells, where the graph changes and is recorded again.
REQUEST = {
    "prompt": "Once upon a time there was an old console. " * 23,
    "n_predict": 64,
    "n_probs": 50,
    "temperature": 0,
    "ignore_eos": True,
    "cache_prompt": False,
}
REQUEST_COUNT = 3 if len(sys.argv) > 2 else 1


def request_completion(port: int) -> dict[str, Any]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        try:
            opener.open(f"http://127.0.0.1:{port}/health").close()
            break
        except OSError:
            time.sleep(0.2)
    with opener.open(
        f"http://127.0.0.1:{port}/completion", json.dumps(REQUEST).encode()
    ) as response:
        return dict(json.load(response))


def run_server(server: Command) -> dict[str, Any]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    model = BUILDS_DIRECTORY / "model-smollm2-135m/model.gguf"
    command = [*server, "-m", model, "-c", "512", "-np", "1", "-ngl", "99", "--port", str(port)]
    with subprocess.Popen(
        [*command, "--device", "Vulkan0"], env=ENVIRONMENT, stderr=subprocess.DEVNULL
    ) as process:
        try:
            return [request_completion(port) for _ in range(REQUEST_COUNT)][-1]
        finally:
            process.kill()


def main() -> None:
    completions = {name: run_server(server) for name, server in SERVERS.items()}
    print_row("Build", "Prompt tokens/s", "Generated tokens/s")
    print_row(*["---"] * 3)
    for name, completion in completions.items():
        speeds = (completion["timings"][f"{phase}_per_second"] for phase in ("prompt", "predicted"))
        print_row(name, *(f"{speed:.1f}" for speed in speeds))
    expected, actual = (
        completion["completion_probabilities"] for completion in completions.values()
    )
    if expected != actual or len(actual) != REQUEST["n_predict"]:
        sys.exit("the log-probabilities of the recipe and of oldiron differ")
    print(
        f"\nThe top {REQUEST['n_probs']} log-probabilities of {len(actual)} tokens are identical."
    )


if __name__ == "__main__":
    main()
