#!/usr/bin/env python3
"""Draws NAME.json as NAME.svg, in the book's style: plot.py book/src/figures/NAME.json

The data format is in book/src/writing.md, under "Plots".
"""

import json
import math
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import figures

Data = dict[str, Any]

WIDTH = 480
COLOURS = list(figures.COLOURS)
# Lines differ by more than colour, for readers who cannot tell the colours apart.
STROKES = ["", "dashed", "dotted"]
CHARACTER_WIDTH = 7.6  # of small text, on the generous side


@dataclass
class Axis:
    """Maps values to coordinates, with the first tick at `start` and the last at `end`."""

    ticks: list[float]
    log: bool
    start: float
    end: float

    def place(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        if self.log:
            low, high, value = math.log(low), math.log(high), math.log(value)
        return round(self.start + (value - low) / (high - low) * (self.end - self.start), 1)


def ticks(values: list[float], log: bool) -> list[float]:
    """Round numbers that span the values: powers of ten, or equal steps from zero."""
    if min(values) < 0 or (log and min(values) == 0):
        raise ValueError("values must not be negative, nor zero on a logarithmic axis")
    if log:
        low = math.floor(math.log10(min(values)))
        high = max(low + 1, math.ceil(math.log10(max(values))))
        return [10.0**power for power in range(low, high + 1)]
    top = max(values) or 1
    power = 10.0 ** math.floor(math.log10(top / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= top)
    return [step * index for index in range(math.ceil(top / step) + 1)]


def tick_label(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def text(x: float, y: float, classes: str, words: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" class="{classes}">{escape(words)}</text>'


def bar_plot(data: Data) -> tuple[list[str], int]:
    """Level bars from zero, each under its label, which leaves room for both on a phone."""
    bars = [bar for bar in data["bars"] if "heading" not in bar]
    labels = [f"{bar['value']:,} {data['unit']}".strip() for bar in bars]
    room = WIDTH - 10 - CHARACTER_WIDTH * max(map(len, labels))
    if min(bar["value"] for bar in bars) < 0:
        raise ValueError("values must not be negative")
    axis = Axis([0, max(bar["value"] for bar in bars) or 1], False, 0, room)
    shapes, y = [], 26
    for bar in data["bars"]:
        if "heading" in bar:
            shapes.append(text(0, y + 22, "small bold muted", bar["heading"]))
            y += 28
            continue
        length, colour = max(axis.place(bar["value"]), 1), bar.get("colour", "blue")
        shapes += [
            text(0, y + 15, "small", bar["label"]),
            f'<rect x="0" y="{y + 21}" width="{length:g}" height="14" class="solid {colour}"/>',
            text(length + 6, y + 33, "small bold", labels.pop(0)),
        ]
        y += 42
    return shapes, y


def line_plot(data: Data) -> tuple[list[str], int]:
    """One line for each series over shared x values, with a key underneath."""
    xs, series = data["x"], data["series"]
    log_x, log_y = data.get("log_x", False), data.get("log_y", False)
    names = xs if all(isinstance(x, str) for x in xs) else None
    if names:
        xs, log_x = list(range(len(names))), False
    if len(xs) < 2 or xs != sorted(set(xs)):
        raise ValueError('"x" needs two or more values, in rising order')
    ys = [value for line in series for value in line["values"] if value is not None]
    x_axis = Axis(xs if log_x or names else ticks(xs, False), log_x, 48, WIDTH - 22)
    y_axis = Axis(ticks(ys, log_y), log_y, 240, 56)
    shapes = [text(0, 40, "small muted", data["y_label"])]
    for tick in y_axis.ticks:
        y = y_axis.place(tick)
        shapes.append(f'<path d="M{x_axis.start} {y:g}H{x_axis.end}" class="grid"/>')
        shapes.append(text(40, y + 4, "small muted end", tick_label(tick)))
    for tick, label in zip(x_axis.ticks, names or map(tick_label, x_axis.ticks)):
        shapes.append(text(x_axis.place(tick), 260, "small muted middle", label))
    shapes.append(text(253, 280, "small muted middle", data["x_label"]))
    for index, line in enumerate(series):
        if len(line["values"]) != len(xs):
            raise ValueError(f'"{line["label"]}" needs one value, or null, for each x')
        colour = line.get("colour", COLOURS[index % len(COLOURS)])
        style = f"line thick {colour} {STROKES[index % len(STROKES)]}".strip()
        points = [
            (x_axis.place(x), y_axis.place(y)) for x, y in zip(xs, line["values"]) if y is not None
        ]
        path = " ".join(f"{x:g} {y:g}" for x, y in points)
        shapes.append(f'<path d="M{path}" class="{style}"/>')
        shapes += [f'<circle cx="{x:g}" cy="{y:g}" r="3.5" class="solid {colour}"/>' for x, y in points]
        shapes.append(f'<path d="M48 {298 + 20 * index}h28" class="{style}"/>')
        shapes.append(text(84, 302 + 20 * index, "small", line["label"]))
    return shapes, 290 + 20 * len(series)


def render(source: Path) -> str:
    """The SVG for a data file. Raises ValueError, naming the cause, if the data is unfit."""
    try:
        data = json.loads(source.read_text(encoding="utf-8-sig"))
        shapes, height = bar_plot(data) if "bars" in data else line_plot(data)
        head = [f"<title>{escape(data['title'])}</title>", text(0, 15, "bold", data["title"])]
    except KeyError as key:
        raise ValueError(f"the key {key} is missing") from None
    except TypeError as error:
        raise ValueError(f"a value has the wrong type: {error}") from None
    body = "".join(f"  {shape}\n" for shape in head + shapes)
    return figures.Drawing(WIDTH, height, body).standalone()


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0].startswith("-"):
        sys.exit(__doc__)
    for source in map(Path, arguments):
        try:
            source.with_suffix(".svg").write_bytes(render(source).encode())
        except (OSError, ValueError) as error:
            sys.exit(f"error: cannot plot {source}: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
