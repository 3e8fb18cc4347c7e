"""Drawing. Hangul renders in every picture, whatever fonts the machine has."""

import importlib.util
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from kospeech.text.hangul import as_letters

MAX_LABELS = 60


def attention_picture(weights: np.ndarray, tokens: Sequence[str], seconds: float) -> bytes:
    """A PNG of `weights` [tokens, time]: where in the audio each token came from."""
    every = -(-len(tokens) // MAX_LABELS) or 1
    figure = Figure(figsize=(7, 1.2 + 0.15 * len(tokens) / every), layout="constrained")
    axes = figure.subplots()
    axes.imshow(weights, aspect="auto", interpolation="nearest", extent=(0, seconds, len(tokens) - 0.5, -0.5))
    labels = [as_letters(token).replace(" ", "_") for token in tokens[::every]]
    axes.set_yticks(range(0, len(tokens), every), labels, fontproperties=_hangul_font(), parse_math=False)
    axes.set_xlabel("seconds")
    return _png(figure)


def padding_picture(panels: Mapping[str, Mapping[str, tuple[list[np.ndarray], float]]]) -> bytes:
    """A PNG with a row for each strategy and a column for each kind of length.

    A panel is the lengths in each of a few batches, and the share of padding in the whole epoch.
    """
    figure = Figure(figsize=(10, 2.4 * len(panels) + 0.4), layout="constrained")
    grid = figure.subplots(len(panels), 2, sharey="col", squeeze=False)
    for (strategy, kinds), row in zip(panels.items(), grid, strict=True):
        for (kind, (batches, share)), axes in zip(kinds.items(), row, strict=True):
            for number, lengths in enumerate(batches):
                edges = np.linspace(number + 0.55, number + 1.45, len(lengths) + 1)
                padded = axes.stairs([lengths.max()], edges[[0, -1]], fill=True, color="#f2b8a2")
                real = axes.stairs(np.sort(lengths)[::-1], edges, fill=True, color="#22577a")
            axes.set_title(f"{strategy}: {share:.0%} padding over the epoch", loc="left")
            axes.set(ylabel=kind, xlabel="batch", xticks=range(1, len(batches) + 1))
            axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        [real, padded], ["utterances", "padding"], loc="outside lower center", ncols=2, frameon=False
    )
    return _png(figure)


def snr_picture(points: np.ndarray, clean: float, translate: Callable[[str], str] = str) -> bytes:
    """A PNG of `points` [SNRs, 4]: each SNR with its CER and the two ends of that one's interval."""
    snrs, rates, lows, highs = points.T
    figure = Figure(figsize=(5.2, 3), layout="constrained")
    axes = figure.subplots()
    bars = np.stack([rates - lows, highs - rates]).clip(min=0)
    axes.errorbar(snrs, rates, bars, marker="o", capsize=3, color="#22577a", label=translate("in noise"))
    axes.axhline(clean, color="#5b6770", linestyle="--", label=translate("as recorded"))
    axes.set(ylabel="CER (%)", xticks=snrs)
    axes.set_xlabel(translate("signal-to-noise ratio (dB)"), fontproperties=_hangul_font())
    axes.set_ylim(0, 1.1 * max(highs.max(), clean, 1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, prop=_hangul_font())
    return _png(figure)


def _png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A rare character has no glyph.
        figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


@cache
def _hangul_font() -> FontProperties:
    # The package is not imported, because that would change matplotlib's settings for the whole process.
    spec = importlib.util.find_spec("koreanize_matplotlib")
    assert spec is not None and spec.origin is not None
    return FontProperties(fname=Path(spec.origin).parent / "fonts" / "NanumGothic.ttf", size=9)
