#!/usr/bin/env python3
"""Writes the shared style and arrowheads into figures: figures.py book/src/figures/NAME.svg...

A figure's file is an image on its own sheet of white paper, since it cannot know the colour of the
page that shows it. The built book takes the drawing off that sheet, and gives it the theme's colours.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MARGIN = 12
# How many pixels a unit of a drawing takes, where there is room.
SCALE = 560 / 480
BEGIN, END = "<!-- Written by figures.py -->", "<!-- The drawing -->"
FILE = re.compile(
    rf'\s*<svg [^>]*?viewBox="(0 0|-{MARGIN} -{MARGIN}) (\d+) (\d+)"[^>]*>\n(?:.*{END}\n)?(.*)</svg>\s*', re.S
)

COLOURS = {"blue": "#1a62b3", "orange": "#a85400", "green": "#1c7040", "red": "#bf2a35", "muted": "#5f666e"}
OUTLINE = "fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linejoin: round"
RULES = {
    "solid": "fill: currentColor",
    "small": "font-size: 13px",
    "bold": "font-weight: 600",
    "mono": 'font-family: "Source Code Pro", Menlo, Consolas, monospace',
    "middle": "text-anchor: middle",
    "end": "text-anchor: end",
    **dict.fromkeys(["box", "frame", "line", "arrow"], OUTLINE),
    "held": OUTLINE.replace("1.5", "3"),
    "grid": "fill: none; stroke: currentColor; opacity: 0.2",
    "thick": "stroke-width: 2.5",
    "dashed": "stroke-dasharray: 5 4",
    "dotted": "stroke-dasharray: 2 3",
}
# The share of ink, in percent, in what fills a shape.
TINTS = {"box": 11, "held": 30}
CLASSES = {*COLOURS, *RULES, "both"}


@dataclass
class Palette:
    plain: str
    colours: dict[str, str]
    tint: Callable[[str, int], str]


def on_white(ink: str, percent: int) -> str:
    return "#" + bytes(255 - (255 - part) * percent // 100 for part in bytes.fromhex(ink[1:])).hex()


# Some editors draw an SVG without a browser, and know neither CSS variables nor color-mix.
PAPER = Palette("#1f2328", COLOURS, on_white)
THEME = Palette(
    "var(--fg)",
    {name: f"var(--figure-{name})" for name in COLOURS},
    lambda ink, percent: f"color-mix(in srgb, {ink} {percent}%, var(--bg))",
)


@dataclass
class Drawing:
    """The part of a figure that its author wrote."""

    width: int
    height: int
    shapes: str

    @staticmethod
    def parse(svg: str) -> "Drawing":
        found = FILE.fullmatch(svg)
        if not found:
            raise ValueError('it must start with a line such as <svg viewBox="0 0 480 170">, and end with </svg>')
        margins = 0 if found[1] == "0 0" else 2 * MARGIN
        return Drawing(int(found[2]) - margins, int(found[3]) - margins, found[4])

    def class_lists(self) -> list[set[str]]:
        return [set(names.split()) for names in re.findall(r'class="([^"]*)"', self.shapes)]

    def standalone(self) -> str:
        """The figure's file."""
        width, height = self.width + 2 * MARGIN, self.height + 2 * MARGIN
        size = f'width="{width * SCALE:.0f}" viewBox="-{MARGIN} -{MARGIN} {width} {height}"'
        sheet = f'<rect x="-{MARGIN}" y="-{MARGIN}" width="{width}" height="{height}" rx="6" fill="#fff"/>'
        lines = [BEGIN, *style(PAPER, self.class_lists()), sheet, END]
        head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} class="figure" role="img">\n'
        return head + "".join(f"  {line}\n" for line in lines) + f"{self.shapes}</svg>\n"

    def inline(self) -> str:
        """The figure for a built page. It has no blank line, at which Markdown would resume."""
        shapes = re.sub(r"\n\s*\n", "\n", self.shapes)
        return f'<svg viewBox="0 0 {self.width} {self.height}" class="figure" role="img">\n{shapes}</svg>'


def arrowhead(name: str, ink: str) -> str:
    size = 'viewBox="0 0 10 10" refX="8" refY="5" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse"'
    shape = f'<path d="M0 0 10 5 0 10z" style="fill: {ink}"/>'
    return f'<marker id="head-{name}" {size} orient="auto-start-reverse">{shape}</marker>'


def style(palette: Palette, class_lists: list[set[str]]) -> list[str]:
    """The lines of a <style> and of the arrowheads, for elements that have these classes."""
    used = {name for names in class_lists for name in names}
    inks = {name: ink for name, ink in palette.colours.items() if name in used}
    rules = [("text", "fill: currentColor"), ("tspan", "fill: currentColor")]
    rules += [(f".{name}", f"color: {ink}") for name, ink in inks.items()]
    rules += [(f".{name}", rule) for name, rule in RULES.items() if name in used]
    for shape in sorted(used & set(TINTS)):
        rules.append((f".{shape}", f"fill: {palette.tint(palette.plain, TINTS[shape])}"))
        # A shape's own colour comes last, so that it wins over its group's.
        for selector in (".{ink} .{shape}", ".{ink}.{shape}"):
            for name, ink in inks.items():
                rules.append((selector.format(ink=name, shape=shape), f"fill: {palette.tint(ink, TINTS[shape])}"))
    heads = []
    for name, ink in {"arrow": palette.plain, **inks}.items():
        if any({"arrow", name} <= names for names in class_lists):
            heads.append(arrowhead(name, ink))
            arrow = ".arrow" if name == "arrow" else f".arrow.{name}"
            rules.append((arrow, f"marker-end: url(#head-{name})"))
            if "both" in used:
                rules.append((f"{arrow}.both", f"marker-start: url(#head-{name})"))
    font = 'font-family: "Open Sans", Helvetica, Arial, sans-serif; font-size: 15px'
    css = [f".figure {{ color: {palette.plain}; {font} }}"]
    css += [f".figure {selector} {{ {rule} }}" for selector, rule in rules]
    return [f"<style>{' '.join(css)}</style>", *heads]


def themed_style() -> str:
    """What all the figures of a built page share."""
    shared = "".join(style(THEME, [CLASSES]))
    return f'<svg width="0" height="0" style="position: absolute" aria-hidden="true">{shared}</svg>'


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0].startswith("-"):
        sys.exit(__doc__)
    for file in map(Path, arguments):
        try:
            file.write_bytes(Drawing.parse(file.read_text(encoding="utf-8-sig")).standalone().encode())
        except (OSError, ValueError) as error:
            sys.exit(f"error: cannot style {file}: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
