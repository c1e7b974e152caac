"""The text on which perplexity is measured. The published figures hold only for these bytes."""

import hashlib
from pathlib import Path

# A snapshot of docs/running.md, which no model has been trained on. It is not kept up to date.
CORPUS_PATH = Path(__file__).parent / "data/perplexity-corpus.txt"
CORPUS_SHA256 = "01eb08b113fc5fc235392532720d525306b2d4c6f555267012bc2044e7c52524"


def verify_corpus(path: Path = CORPUS_PATH) -> Path:
    """Returns `path`, or raises ValueError if its SHA-256 is not CORPUS_SHA256."""
    actual = hashlib.sha256(path.read_bytes()).hexdigest()
    if actual != CORPUS_SHA256:
        raise ValueError(f"{path} has the SHA-256 {actual}, expected {CORPUS_SHA256}")
    return path
