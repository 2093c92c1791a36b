"""The data set audit, the benchmarks' own scores, and the audit paper's two experiments."""

from gtb_platform.stages.audit.diagnose import diagnosis
from gtb_platform.stages.audit.scores import benchmark_scores

__all__ = ["benchmark_scores", "diagnosis"]
