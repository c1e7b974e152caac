"""Tests of the benchmarks' pass/fail checks. They need no bundle, only the standard library."""

import contextlib
import io
import json
import math
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from calibration_report import RECORD_PATH, Comparison, report_calibration, write_record
from corpus import CORPUS_PATH, verify_corpus

BASELINE = [Comparison("PS4", "prompt", 110, 100), Comparison("PS4", "read rate", 60, 50, 70)]


class CalibrationTest(unittest.TestCase):
    def setUp(self) -> None:
        self.record_path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "record.json"
        write_record(BASELINE, self.record_path)

    def get_status(self, comparisons: list[Comparison], update_record: bool = False) -> int:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return report_calibration(comparisons, update_record, self.record_path)

    def test_drift_fails_until_it_is_recorded(self) -> None:
        for estimate, expected in ((110, 0), (111, 0), (113, 1), (107, 1)):
            comparisons = [replace(BASELINE[0], estimate=estimate), BASELINE[1]]
            self.assertEqual(self.get_status(comparisons), expected, estimate)
        self.assertEqual(self.get_status(comparisons, update_record=True), 0)
        self.assertEqual(self.get_status(comparisons), 0)

    def test_an_error_over_the_tolerance_fails_even_if_recorded(self) -> None:
        for estimate, expected in ((38, 0), (87, 0), (37, 1), (88, 1), (math.nan, 1)):
            comparisons = [replace(BASELINE[1], estimate=estimate)]
            write_record(comparisons, self.record_path)
            self.assertEqual(self.get_status(comparisons), expected, estimate)

    def test_an_error_over_the_tolerance_is_not_recorded(self) -> None:
        self.assertEqual(self.get_status([replace(BASELINE[0], estimate=130)], True), 1)
        self.assertEqual(self.get_status(BASELINE), 0)

    def test_a_missing_or_additional_row_fails(self) -> None:
        for comparisons in ([], BASELINE[:1], BASELINE * 2):
            self.assertEqual(self.get_status(comparisons), 1)

    def test_the_manual_lists_the_recorded_estimates(self) -> None:
        page = (Path(__file__).parent.parent / "docs/emulator.md").read_text(encoding="utf-8")
        table = page.split("| GPU | Work | Reported | Estimated | Error |\n")[1].split("\n\n")[0]
        rows = (line.strip("| ").split(" | ") for line in table.splitlines()[1:])
        published = [[gpu, workload, float(estimate)] for gpu, workload, _, estimate, _ in rows]
        self.assertEqual(published, json.loads(RECORD_PATH.read_text(encoding="utf-8")))


class CorpusTest(unittest.TestCase):
    def test_only_the_pinned_bytes_are_accepted(self) -> None:
        self.assertEqual(verify_corpus(), CORPUS_PATH)
        edited_path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "corpus.txt"
        edited_path.write_bytes(CORPUS_PATH.read_bytes() + b"\n")
        with self.assertRaises(ValueError):
            verify_corpus(edited_path)
