"""The figures of a run, as a table and as a chart."""

from typing import NamedTuple

_LINE = "| {:11} | {:>5} | {:>9} | {:13} | {:>9} | {:>7} | {:15} | {:5} | {}"
_TITLES = "Benchmark", "Cases", "ms", "Peer", "Peer, ms", "Ratio", "Target", "Holds", "Worst case"
HEADER = _LINE.format(*_TITLES) + "\n" + _LINE.format(*["---"] * len(_TITLES))


class Target(NamedTuple):
    """The least ratios that will do: of the means, and of any one case."""

    mean: float = 0
    each: float = 0
    #: An aim is shown, but missing it is no failure.
    is_aim: bool = False

    def __str__(self):
        parts = [f"{self.mean:g}×"] * bool(self.mean) + [f"each {self.each:.2g}×"] * bool(self.each)
        return "aim " * self.is_aim + ", ".join(parts)


class Figure(NamedTuple):
    """One benchmark beside one peer. Times are in seconds."""

    benchmark: str
    peer: str | None
    ours: float
    theirs: float | None
    target: Target | None
    times: dict[str, tuple[float, float | None]]

    @property
    def ratio(self):
        return self.theirs / self.ours

    @property
    def worst(self):
        return min((theirs / ours, case) for case, (ours, theirs) in self.times.items())

    @property
    def holds(self):
        return self.ratio >= self.target.mean and self.worst[0] >= self.target.each

    def cases(self):
        for case, times in self.times.items():
            yield Figure("", self.peer, *times, None, {case: times})

    def __str__(self):
        start = self.benchmark, len(self.times), f"{self.ours * 1000:.3f}"
        if not self.peer:
            ours, case = max((ours, case) for case, (ours, _) in self.times.items())
            return _LINE.format(*start, *[""] * 5, f"{ours * 1000:.1f} ms ({case})")
        peer = self.peer, f"{self.theirs * 1000:.3f}", f"{self.ratio:.2f}×"
        target = (str(self.target), "yes" if self.holds else "no") if self.target else ("", "")
        return _LINE.format(*start, *peer, *target, "{:.2f}× ({})".format(*self.worst))


def draw(figures, path):
    """A bar for each ratio, which starts from 1, so that a loss points the other way."""
    import matplotlib
    from matplotlib.figure import Figure as Chart

    figures = [figure for figure in figures if figure.peer]
    chart = Chart(figsize=(8, 1.2 + 0.24 * len(figures)), layout="constrained")
    axes = chart.subplots()
    bars = axes.barh(
        [f"{figure.benchmark}, beside {figure.peer}" for figure in figures],
        [figure.ratio - 1 for figure in figures],
        left=1,
        color=["#8fbfe0" if figure.ratio >= 1 else "#f2b27a" for figure in figures],
    )
    ratios = axes.secondary_yaxis("right")
    ratios.set_ticks(range(len(bars)), [f"{figure.ratio:.3g}×" for figure in figures])
    marks = [(x.target.mean, row) for row, x in enumerate(figures) if x.target and x.target.mean]
    if marks:
        axes.scatter(*zip(*marks, strict=True), marker="D", s=16, color="black", label="Target")
        chart.legend(loc="outside upper right", frameon=False)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xscale="log", ylim=(len(figures) - 0.4, -0.6))
    axes.set_xlabel("The peer's time over relbuilder's: to the right of 1×, relbuilder is faster")
    axes.xaxis.set_major_formatter("{x:g}×")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "relbuilder"}):
        chart.savefig(path, metadata={"Date": None})
