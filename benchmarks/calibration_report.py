"""Prints the calibration table, and checks it against the tolerance and the recorded estimates."""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from measurement import print_row

RECORD_PATH = Path(__file__).parent / "data/calibration.json"
# Relative to the reported timing, as docs/emulator.md states.
TOLERANCE = 0.25
# Relative to the recorded estimate, whose rounding to three figures accounts for up to 0.5%.
MAX_DRIFT = 0.02


@dataclass(frozen=True)
class Comparison:
    gpu: str
    workload: str
    estimate: float
    reported_low: float
    reported_high: float | None = None

    @property
    def rounded_estimate(self) -> float:
        return float(f"{self.estimate:.3g}")

    @property
    def relative_error(self) -> float:
        """Against a reported range, the error is relative to the nearer bound."""
        low, high = self.reported_low, self.reported_high or self.reported_low
        return self.estimate / min(max(self.estimate, low), high) - 1

    def format_cells(self) -> list[str]:
        reported = f"{self.reported_low:g}"
        if self.reported_high:
            reported += f" to {self.reported_high:g}"
        estimate, error = f"{self.rounded_estimate:g}", f"{self.relative_error:+.0%}"
        return [self.gpu, self.workload, reported, estimate, error]


def find_tolerance_errors(comparisons: Sequence[Comparison]) -> list[str]:
    return [
        f"row {row_number} ({comparison.gpu}, {comparison.workload}): "
        f"the error is {comparison.relative_error:+.1%}, "
        f"and the tolerance is {TOLERANCE:.0%}"
        for row_number, comparison in enumerate(comparisons, 1)
        # Negated, so that NaN fails.
        if not abs(comparison.relative_error) <= TOLERANCE
    ]


def find_drift_errors(comparisons: Sequence[Comparison], record_path: Path) -> list[str]:
    recorded = json.loads(record_path.read_text(encoding="utf-8"))
    if [entry[:2] for entry in recorded] != [
        [comparison.gpu, comparison.workload] for comparison in comparisons
    ]:
        return [f"the rows differ from those in {record_path}"]
    return [
        f"row {row_number} ({gpu}, {workload}): the estimate is {comparison.rounded_estimate:g}, "
        f"over {MAX_DRIFT:.0%} from the recorded {expected:g}"
        for row_number, (comparison, (gpu, workload, expected)) in enumerate(
            zip(comparisons, recorded, strict=True), 1
        )
        if not abs(comparison.estimate / expected - 1) <= MAX_DRIFT
    ]


def write_record(comparisons: Sequence[Comparison], record_path: Path) -> None:
    entries = (
        [comparison.gpu, comparison.workload, comparison.rounded_estimate]
        for comparison in comparisons
    )
    lines = ",\n".join(f"  {json.dumps(entry, ensure_ascii=False)}" for entry in entries)
    record_path.write_text(f"[\n{lines}\n]\n", encoding="utf-8")


def report_calibration(
    comparisons: Iterable[Comparison], update_record: bool, record_path: Path = RECORD_PATH
) -> int:
    """Returns the exit status. `update_record` accepts drift, but no error over the tolerance."""
    print_row("GPU", "Work", "Reported", "Estimated", "Error")
    print_row(*["---"] * 5)
    computed = []
    for comparison in comparisons:
        print_row(*comparison.format_cells())
        computed.append(comparison)
    errors = find_tolerance_errors(computed)
    if update_record and not errors:
        write_record(computed, record_path)
    errors += find_drift_errors(computed, record_path)
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    return 1 if errors else 0
