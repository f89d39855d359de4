"""`table.tex`: tables for a paper. They need no package but booktabs."""

import re

from ablatory.analysis.cells import Grid
from ablatory.analysis.documents import Summary
from ablatory.reports import tables

SPELLINGS = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after a row's end they would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar\allowbreak{}",
    "–": "--",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "§": r"$^\S$",
    **{
        symbol: f"$\\{name}$"
        for symbol, name in zip(
            "√≠∞ΓΘΛΩζκνξφχψω±×→←↓↑≤≥≈ΔΣαβγδεηθλμπρστ",
            "surd neq infty Gamma Theta Lambda Omega zeta kappa nu xi phi chi psi omega "
            "pm times rightarrow leftarrow downarrow uparrow leq geq approx Delta Sigma alpha beta "
            "gamma delta epsilon eta theta lambda mu pi rho sigma tau".split(),
            strict=True,
        )
    },
    "−": "$-$",
}
FITTED = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    r"\makebox[\linewidth]{\usebox0}"
)
HEADER = "% Needs \\usepackage{booktabs}. With graphicx, a table that is too wide shrinks to fit.\n"


def render(results: Summary) -> str:
    metrics = [results["metric"], *tables.other_metrics(results)]
    shown = metrics[:1] if len(tables.columns(results)) > 1 else metrics
    signatures = "; ".join(tables.signatures(results, shown))
    about = f"{_seeds(results)} {tables.legend(results)} Signatures: {signatures or 'none yet'}."
    main = " ".join(filter(None, [results["question"], about]))
    tested = f"{_seeds(results)} The test is that of the main table; * marks p < 0.05."
    tested += tables.withheld_legend(results)
    label = re.sub(r"[^A-Za-z0-9]+", "-", results["name"]).strip("-") or "results"
    found = [_table(_narrowed(tables.overview(results)), main, label)]
    if results["contrasts"]:
        caption = f"Differences between further pairs of rows. {tested}"
        found.append(_table(tables.contrasts(results), caption, f"{label}-contrasts", words=2))
    if results["main_effects"]:
        caption = f"Main effects, averaged over the other factors. {tested}"
        found.append(_table(tables.main_effects(results), caption, f"{label}-factors", words=2))
    if tables.timed(results):
        found.append(_table(tables.speed(results), tables.speed_legend(results), f"{label}-speed"))
    return HEADER + "\n".join(found)


def escape(text: str) -> str:
    spelt = (SPELLINGS.get(x, x) if x.isprintable() else "" for x in " ".join(text.split()))
    return "".join("-{}" if x == "-" and "--" in text else x for x in spelt)  # or they would join


def _narrowed(grid: Grid) -> Grid:
    """Without a count of seeds that is the same throughout, which the caption gives."""
    counts = {row[1] for row in grid[1:] if not row[0].endswith("‡")}
    is_plain = grid[0][1:2] == ["Seeds"] and len(counts) == 1 and counts.pop().isdigit()
    return [[row[0], *row[2:]] for row in grid] if is_plain else grid


def _seeds(results: Summary) -> str:
    trained = [row for row in results["rows"] if row["seeds"] != [None]]
    counts = sorted({len(row["runs"]) for row in trained})
    each = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    missing = sum(len(row["missing"]) for row in trained)
    gaps = f"; {missing} more failed or have not finished" * bool(missing)
    return f"{each} seed{'s' * (counts != [1])} a row{gaps}."


def _table(grid: Grid, caption: str, label: str, words: int = 1) -> str:
    header, *rows = (
        " & ".join(_cell(cell, at >= words and row is not grid[0]) for at, cell in enumerate(row))
        + r" \\"
        for row in grid
    )
    lines = [
        r"\begin{table*}",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\sbox0{{\begin{{tabular}}{{{'l' * words}{'r' * (len(grid[0]) - words)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        FITTED,
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _cell(cell: str, is_number: bool) -> str:
    text = escape(cell)
    if is_number and getattr(cell, "value", None) is not None:
        text = re.sub(r"[-+](?=\d)", r"$\g<0>$", text).replace(" {*}", "$^*$").replace(" $^", "$^")
        text = text.replace("{[}", "[").replace("{]}", "]")
    return rf"\textbf{{{text}}}" if getattr(cell, "best", False) else text
