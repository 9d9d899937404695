"""Write runs' results into docs/performance.md, and draw their charts.

A run with --avx2 has a section and a chart of its own.
"""

import json
import math
import re
import statistics
import sys
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
OURS = "minigrad", "compiled"
COMPILERS = "compile", "jax", "onnx"
GROUPS = {
    "train": "Training step",
    "infer": "Inference",
    "BN": "BatchNorm, forward and backward",
    "random": "Training step, random shapes",
    "eager": "Against PyTorch eager alone",
}


def fastest(row, *skipped):
    peers = [t for name, t in row["seconds"].items() if name not in (*OURS, *skipped)]
    return min(peers, default=math.nan)


def plain_speedup(row):
    """Against PyTorch eager, in its better layout."""
    return fastest(row, *COMPILERS) / row["seconds"]["minigrad"]


def speedup(row):
    """Compiled, against the fastest peer; for the last group, plain."""
    return fastest(row) / row["seconds"].get("compiled", row["seconds"]["minigrad"])


def ratio_text(ratio):
    """Rounded down, so that a miss never reads as the goal."""
    return "" if math.isnan(ratio) else f"{math.floor(100 * ratio) / 100:.2f}"


def verdict(row, machine):
    """Whether the row meets its goal, and a note if that goal is the machine's limit."""
    if not row["all_peers"]:
        return speedup(row) >= 1, ""
    ours, onnx = row["seconds"]["compiled"], row["seconds"].get("onnx", math.inf)
    over_onnx = 1 if row["name"].endswith("batch 1") else 1.5 if row["images"] else 2
    met = fastest(row, "onnx") >= 2 * ours and onnx >= over_onnx * ours
    flops = 0 if row["images"] else row["flops"]  # Winograd can go below the direct count
    limit = max(flops / machine["flops"], row["traffic"] / machine["bandwidth"])
    if met or limit / fastest(row) <= 0.43:
        return met, ""
    return limit / ours >= 0.85, f", {limit / ours:.0%} of limit"


def tally(results):
    """How many rows meet each kind of goal."""
    rows = results["rows"]
    judged = [(row, *verdict(row, results["machine"])) for row in rows if row["all_peers"]]
    trained = [row for row in rows if row["group"] in ("train", "random")]
    kinds = {
        "compiled: twice the fastest peer (for ONNX Runtime, see above)": [
            met for _, met, note in judged if not note
        ],
        "compiled: 85% of the machine's limit": [met for _, met, note in judged if note],
        "plain training: twice PyTorch eager": [plain_speedup(row) >= 2 for row in trained],
        "plain: no slower than PyTorch eager": [plain_speedup(row) >= 1 for row in rows],
    }
    lines = [[goal, f"{sum(met)} of {len(met)} rows"] for goal, met in kinds.items() if met]
    if norms := [plain_speedup(row) for row in rows if row["group"] == "BN"]:
        mean = ratio_text(statistics.geometric_mean(norms))
        lines.append(["plain BN: twice PyTorch eager, in geometric mean", f"{mean} times"])
    return table(["goal", "result"], lines)


def figure(value):
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.3g}".rstrip(".")


def progress(row):
    times = sorted(row["seconds"].items(), key=lambda pair: pair[1])
    listed = "  ".join(f"{name} {figure(1e6 * seconds)}" for name, seconds in times)
    return (
        f"{plain_speedup(row):5.2f}x {speedup(row):5.2f}x {row['group']}: {row['name']:42} {listed}"
    )


def table(header, lines):
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines)
    )


def grouped(results):
    groups = {}
    for row in results["rows"]:
        groups.setdefault(row["group"], []).append(row)
    return groups


def markdown(results, picture):
    machine, lines, singles = results["machine"], [], []

    def times(row, *names):
        seconds = row["seconds"] | {"eager": fastest(row, *COMPILERS)}
        return [figure(1e6 * seconds[name]) if name in seconds else "" for name in names]

    for group, rows in grouped(results).items():
        lines += [[f"**{GROUPS[group]}**", *[""] * 9]] * rows[0]["all_peers"]
        for row in rows:
            met, note = verdict(row, machine)
            plain = [row["name"], *times(row, "minigrad", "eager"), ratio_text(plain_speedup(row))]
            compiled = [*times(row, "compiled", *COMPILERS), ratio_text(speedup(row))]
            if row["all_peers"]:
                lines.append([*plain, *compiled, ("yes" if met else "no") + note])
            else:
                singles.append(plain)
    header = ["microseconds", "**plain**", "PyTorch eager", "ratio"]
    compilers = ["**compiled**", "`torch.compile`", "JAX", "ONNX Runtime", "ratio to the fastest"]
    wholes = [
        [
            name,
            f"{figure(ours)} {unit}",
            f"{figure(other)} {unit}",
            f"{ours / other:.3g}",
            f"{goal:.3g}",
        ]
        for name, unit, ours, other, goal in results["processes"]
    ]
    whole_header = ["whole processes: figure; beside", "figure", "beside", "ratio", "goal, at most"]
    text = f"""{machine["cpu"]}, {machine["threads"]} cores, {machine["kernels"]} kernels; \
measured limits {machine["flops"] / 1e9:.0f} GFLOP/s and {machine["bandwidth"] / 1e9:.0f} GB/s.
Python {machine["python"]}, NumPy {machine["numpy"]}, PyTorch {machine["torch"]}, \
JAX {machine["jax"]}, ONNX Runtime {machine["onnxruntime"]}. Random shapes from \
`--seed {results["seed"]}`.

{tally(results)}

![Each row's speed as a multiple of the fastest peer's]({picture})

{table([*header, *compilers, "goal met"], lines)}
"""
    others = [table(*pair) for pair in ((header, singles), (whole_header, wholes)) if pair[1]]
    return "\n".join([text, *(f"{other}\n" for other in others)])


def chart(results, path):
    import matplotlib.pyplot as plt
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    colours = {True: "#0072B2", False: "#E69F00"}
    groups = grouped(results)
    layout, size = [["train", "BN", "eager"], ["infer", "random", "eager"]], (15, 10)
    if len(groups) < len(GROUPS):
        layout, size = [list(groups)], (5.5 * len(groups), 3.5)
    picture, panels = plt.subplot_mosaic(layout, figsize=size, layout="constrained")
    for group, axes in panels.items():
        rows = groups[group]
        ratios = [speedup(row) for row in rows]
        shades = [colours[verdict(row, results["machine"])[0]] for row in rows]
        axes.barh([row["name"] for row in rows], [r - 1 for r in ratios], left=1, color=shades)
        for place, row in enumerate(rows):
            style = {"va": "center", "fontsize": 8, "bbox": {"fc": "white", "lw": 0, "pad": 0.5}}
            axes.text(max(speedup(row), 1) * 1.07, place, ratio_text(speedup(row)), **style)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.axvline(2 if rows[0]["all_peers"] else 1, color="black", linestyle=":")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(title=GROUPS[group], xlabel="times the fastest peer's speed")
        axes.set(
            xlim=(min(0.5, min(ratios) / 1.2), max(ratios) ** 1.25 * 1.4),
            ylim=(len(rows) - 0.4, -0.6),
        )
        axes.tick_params(labelsize=8)
    keys = [Patch(color=colours[met], label="goal met" if met else "missed") for met in colours]
    keys.append(Line2D([], [], color="black", linestyle=":", label="the goal"))
    picture.legend(handles=keys, loc="outside lower center", ncols=3)
    picture.savefig(path, dpi=90)


def publish(results):
    title, picture = "## Results\n\n", "figures/performance.png"
    if results["avx2"]:
        title, picture = "## Results with AVX2\n\n", "figures/performance-avx2.png"
    chart(results, DOCS / picture)
    page = DOCS / "performance.md"
    text = page.read_text("utf-8")
    if title not in text:
        text = text.replace("## Method\n", f"{title}\n## Method\n")
    section = rf"(?s)(?<={title}).*?(?=\n## )"
    page.write_text(re.sub(section, lambda _: markdown(results, picture), text, count=1), "utf-8")


if __name__ == "__main__":
    for path in sys.argv[1:]:
        publish(json.loads(Path(path).read_text()))
