"""What all the plots share: the axes, colours, literal text and the legend."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from irls import formatting
from irls.errors import IrlsError, listing

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend

# Okabe and Ito's colours, which stay distinct under colour blindness, less their black.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999999", "#F0E442")
MARKERS = "osD^vPX*"
DASHES = (
    "-",
    "--",
    "-.",
    ":",
    (0, (8, 2)),
    (0, (4, 1, 1, 1, 1, 1)),
    (0, (1, 3)),
    (0, (8, 2, 1, 2)),
)
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties under which a name such as `$x_1$` is drawn as it is."""


def open_axes(ax: "Axes | None", rows: int = 0) -> "Axes":
    """The user's axes, or those of a new figure that is tall enough for `rows` lines of text."""
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise IrlsError(
            "Plots need matplotlib, which comes with the plot extra. From a checkout of irls, run: "
            'pip install ".[plot]"'
        ) from error
    width, height = plt.rcParams["figure.figsize"]
    if rows:
        height = (rows + 3) * 2 * plt.rcParams["font.size"] / 72
        height = max(height, width / 3)
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def widen(ax: "Axes", text: float) -> None:
    """Widen the figure, if so many pixels of text would leave the axes less than half of it."""
    figure = cast("Figure", ax.figure)
    width = figure.get_figwidth()
    figure.set_figwidth(max(width, width / 2 + text / figure.dpi))


def colour(index: int) -> Any:
    """A colour of the user's style if it sets any, and otherwise of our palette."""
    import matplotlib

    cycle = matplotlib.rcParams["axes.prop_cycle"]
    is_default = cycle == matplotlib.rcParamsDefault["axes.prop_cycle"]
    colours = PALETTE if is_default else cycle.by_key().get("color", PALETTE)
    return colours[index % len(colours)]


def dashes(index: int) -> Any:
    return DASHES[index % len(DASHES)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def ink(ax: "Axes") -> Any:
    """The colour of text, which stands out on light and dark backgrounds alike."""
    return ax.xaxis.label.get_color()


def guide(ax: "Axes") -> dict[str, Any]:
    """The look of a reference line."""
    return {"color": ink(ax), "alpha": 0.5, "linewidth": 0.9, "linestyle": "--", "zorder": 1}


def series_drawn(ax: "Axes") -> int:
    """The entries in the legend so far, so that a second model takes the next colour."""
    existing = ax.get_legend()
    return 0 if existing is None else len(existing.get_texts())


def label_axes(ax: "Axes", x: str, y: str) -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)


def show_value(value: Any) -> str:
    return formatting.value(value, digits=4)


def note_held(ax: "Axes", held: Mapping[str, Any]) -> None:
    """Say above the axes where the other variables are held."""
    if held:
        pairs = (f"{name}\xa0=\xa0{show_value(value)}" for name, value in held.items())
        title = ax.set_title("", loc="left", fontsize="small", **LITERAL)
        letters = int(size_in_points(ax)[0] / (0.6 * float(title.get_fontsize())))
        text = textwrap.fill(f"At {listing(pairs, 6, show=str)}", max(letters, 20))
        title.set_text(text.replace("\xa0", " "))


def size_in_points(ax: "Axes") -> tuple[float, float]:
    scale = 72 / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def legend(ax: "Axes", artists: "Sequence[Artist]", **options: Any) -> None:
    """Add these artists to the legend, under their labels taken literally."""
    _extend_legend(ax, artists, **options)
    _escape_labels(artists)


def _escape_labels(artists: "Sequence[Artist]") -> None:
    """Keep the labels literal in a legend that the user makes again."""
    for artist in artists:
        artist.set_label(str(artist.get_label()).replace("$", r"\$"))


def _extend_legend(ax: "Axes", artists: "Sequence[Artist]", **options: Any) -> "Legend":
    handles: list[Any] = list(artists)
    labels = [str(artist.get_label()) for artist in artists]
    if (existing := ax.get_legend()) is not None:
        handles = [*existing.legend_handles, *handles]
        labels = [text.get_text() for text in existing.get_texts()] + labels
    # The labels are set afterwards, since matplotlib drops any that start with an underscore.
    made = ax.legend(handles, ["-"] * len(handles), **options)
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.update({"text": label, **LITERAL})
    made.get_title().update(LITERAL)
    return made


def legend_on_top(ax: "Axes", artists: "Sequence[Artist]", title: str | None = None) -> None:
    """A legend with as many columns as fit, in room made for it above the data."""
    existing = ax.get_legend()
    count = len(artists) + series_drawn(ax)
    # Only counts of columns that leave no column nearly empty.
    for columns in sorted({-(-count // n) for n in range(1, count + 1)}, reverse=True):
        ax.legend_ = existing
        made = _extend_legend(
            ax, artists, loc="upper center", ncols=columns, title=title, columnspacing=1.2
        )
        box = made.get_window_extent()
        if box.width < 0.97 * ax.bbox.width:
            break
    _escape_labels(artists)
    share = min((ax.bbox.y1 - box.y0) / ax.bbox.height, 0.5)
    low, high = ax.get_ylim()
    ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
    if len(ticks) > 1:  # none beside the legend, where a probability would pass 1
        ax.set_yticks(ticks)
    ax.set_ylim(low, low + (high - low) / (1 - share), auto=None)


def label_categories(ax: "Axes", labels: Sequence[str]) -> None:
    """Name the positions 0, 1, ... of the x axis, turning and shrinking names that would touch."""
    ax.set_xticks(range(len(labels)), labels, **LITERAL)
    ax.set_xlim(-0.5, len(labels) - 0.5)
    texts = ax.get_xticklabels()
    if max(text.get_window_extent().width for text in texts) > 0.9 * ax.bbox.width / len(labels):
        room = size_in_points(ax)[0] / len(labels)
        for text in texts:
            text.set(rotation=90, fontsize=min(float(text.get_fontsize()), 0.8 * room))


def ratio_ticks(axis: "Axis") -> None:
    """Plain numbers such as 0.5, 1 and 2, far enough apart for any range."""
    from matplotlib import ticker

    low, high = sorted(axis.get_view_interval())
    locator: ticker.Locator = ticker.LogLocator(numticks=6)
    if high / low < 6:
        locator = ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    elif high / low < 300:
        locator = ticker.LogLocator(subs=(1, 2, 5) if high / low < 60 else (1, 3), numticks=99)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:.10g}"))
    axis.set_minor_locator(ticker.NullLocator())
