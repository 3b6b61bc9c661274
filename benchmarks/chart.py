"""Draws docs/images/speed.png from the first table of docs/benchmarks.md."""

import re

from matplotlib import pyplot

from .measuring import ROOT

page = (ROOT / "docs/benchmarks.md").read_text()
table = re.search(r"### Real files.*?\n\n(.*?)\n\n", page, re.DOTALL)[1]
header, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
names, speeds = ([row[header.index(column)] for row in rows] for column in ("Input", "Speed-up"))
figure, axes = pyplot.subplots(figsize=(8, 6.5), layout="constrained")
bars = axes.barh(names, [float(speed.removeprefix("over ")) for speed in speeds])
axes.bar_label(bars, speeds, padding=3)
axes.invert_yaxis()
axes.spines[["top", "right"]].set_visible(False)
axes.set_xlabel("Times as fast as the fastest other library, on two threads")
figure.savefig(ROOT / "docs/images/speed.png", dpi=100)
