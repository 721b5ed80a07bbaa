from .comparison import Comparison
from .places import PlaceEvaluation, PlaceQuality
from .plots import check_plot_file, plot_benchmark
from .quality import Evaluation
from .spot_check import SpotChecks, TagCheck, exact_interval
from .voc_benchmark import Results, run_benchmark

__all__ = [
    "Comparison",
    "Evaluation",
    "PlaceEvaluation",
    "PlaceQuality",
    "Results",
    "SpotChecks",
    "TagCheck",
    "check_plot_file",
    "exact_interval",
    "plot_benchmark",
    "run_benchmark",
]
