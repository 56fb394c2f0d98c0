# SPDX-License-Identifier: BSD-3-Clause
"""Latency and bandwidth against size, drawn by gnuplot."""

from pathlib import Path

from tools import output_of

SCRIPT = """
set terminal svg size 900,340 font "sans,12" background "white"
set output "{name}"
set multiplot layout 1,2
set logscale xy
set grid lc "gray85" lt 1
set key top left reverse Left
set xlabel "message size"
set xtics ("8 B" 8, "64 B" 64, "512 B" 512, "4 KiB" 4096, "64 KiB" 65536, "1 MiB" 1048576)
set xrange [6:1400000]
set style data linespoints
set linetype 1 lc "#1f5fbf" lw 2 pt 7 ps 0.5
set linetype 2 lc "#d9730d" lw 2 pt 5 ps 0.5
set title "Latency, one way (microseconds)"
plot $data using 1:(1e6/$2) title "ulnet", $data using 1:(1e6/$3) title "{other}"
set title "Bandwidth (GiB/s)"
plot $data using 1:($1*$4/2.**30) title "ulnet", $data using 1:($1*$5/2.**30) title "{other}"
"""


def draw(path: Path, other: str, points: dict[int, list[float]]) -> None:
    """Each size has four rates: ping-pong by ulnet and by the other, then streaming by each."""
    rows = "".join(f"{size} {' '.join(map(str, rates))}\n" for size, rates in points.items())
    script = path.with_suffix(".gnuplot")
    script.write_text(f"$data << END\n{rows}END" + SCRIPT.format(name=path.name, other=other))
    output_of(["env", "-C", str(path.parent), "gnuplot", script.name])
