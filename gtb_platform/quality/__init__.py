"""Data-quality checks: which values are faulty, since when that could be known, and what to tell the user."""

from gtb_platform.quality.checks import check
from gtb_platform.quality.results import CHECKS, Checked, CheckResult, Finding

__all__ = ["CHECKS", "CheckResult", "Checked", "Finding", "check"]
