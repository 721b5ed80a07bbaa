"""The benchmark's plot."""

from pathlib import Path

from matplotlib.figure import Figure

from mklvision.base.errors import MklvisionError
from mklvision.base.files import check_writable, replacing
from mklvision.evaluation.baselines import BASELINES
from mklvision.evaluation.voc_benchmark import AVERAGE, MKL, MKL_WITH_NAMES, NAMES, Results


def check_plot_file(path: Path) -> None:
    check_writable(path)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise MklvisionError(
            f"The format of {path} is unknown. End its name in .png, .svg or .pdf."
        )


def plot_benchmark(results: Results, path: Path) -> None:
    """Draw every method's mean, and per tag the best method of each kind."""
    figure = Figure((12, 2 + 0.25 * max(len(results.ap), len(results.tags))), layout="constrained")
    means, per_tag = figure.subplots(1, 2)
    colours = dict.fromkeys(results.ap, "tab:blue") | {AVERAGE: "tab:green"}
    colours |= dict.fromkeys(results.views, "tab:gray") | dict.fromkeys(BASELINES, "tab:orange")
    colours |= {NAMES: "tab:purple", MKL_WITH_NAMES: "tab:red"}

    methods = sorted(results.ap, key=results.mean)
    bars = means.barh(
        range(len(methods)),
        [100 * results.mean(m) for m in methods],
        color=[colours[m] for m in methods],
    )
    means.set_yticks(range(len(methods)), methods, parse_math=False)
    means.bar_label(bars, fmt="%.1f", padding=3)
    means.set(xlabel=f"mean average precision ({results.ap_method}), %", xlim=(0, 108))

    shown = [max(results.views, key=results.mean), max(BASELINES, key=results.mean), AVERAGE, MKL]
    shown += [NAMES, MKL_WITH_NAMES] if MKL_WITH_NAMES in results.ap else []
    tags = sorted(results.tags, key=results.ap[shown[-1]].__getitem__)
    for method, marker in zip(shown, "sx+o^D", strict=False):
        values = [100 * results.ap[method][tag] for tag in tags]
        per_tag.plot(values, range(len(tags)), marker, color=colours[method], label=method)
    per_tag.set_yticks(range(len(tags)), tags, parse_math=False)
    per_tag.set(xlabel="average precision, %")
    per_tag.grid(axis="y", alpha=0.3)
    per_tag.legend()
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=110)
