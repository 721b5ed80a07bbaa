from .comparison import Comparison
from .plots import check_plot_file, plot_benchmark
from .quality import Evaluation
from .voc_benchmark import Results, run_benchmark

__all__ = [
    "Comparison",
    "Evaluation",
    "Results",
    "check_plot_file",
    "plot_benchmark",
    "run_benchmark",
]
