"""`table.tex`: tables for a paper. They need no package but booktabs."""

import re
from collections.abc import Mapping
from functools import partial

from ablatory.analysis.cells import Grid, GroupName, Scale
from ablatory.analysis.documents import SCREENING, Summary
from ablatory.reports import legends, tables
from ablatory.reports.main_table import overview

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
    r"\usebox0"
)
HEADER = "% Needs \\usepackage{booktabs}. With graphicx, a table that is too wide shrinks to fit.\n"
COLUMN, PAGE = 219, 455
"""The points across one column and across both, in the narrowest of the usual styles."""
SIZES = (("small", 9, 4), ("footnotesize", 8, 3), ("scriptsize", 7, 2))
"""Each with its points, and those on either side of a cell."""
NARROW, WIDE = set(" .,:;[]()!|'iljtfI"), set("mwMW%±−+=<×→Δ")


def render(results: Summary) -> str:
    metrics = [results["metric"], *tables.other_metrics(results)]
    shown = metrics[:1] if len(tables.columns(results)) > 1 else metrics
    signatures = "; ".join(legends.signatures(results, shown)) or "none yet"
    label = re.sub(r"[^A-Za-z0-9]+", "-", results["name"]).strip("-") or "results"
    table = partial(_table, results["layout"].get("latex", {}))

    about, test = f"{_scores(results)}.", legends.the_test(results)
    caption = " ".join(filter(None, [results["question"], about]))
    note = f"{legends.method(results)} Signatures: {signatures}."
    found = [table(overview(results, for_paper=True), caption, note, label)]
    if results["contrasts"]:
        caption = "Differences between further pairs of rows."
        found.append(table(tables.contrasts(results), caption, test, f"{label}-contrasts", 2))
    if results["main_effects"]:
        caption = "Main effects, averaged over the other factors."
        effects = table(tables.main_effects(results), caption, test, f"{label}-factors", 2)
        found.insert(0 if results["design"] == SCREENING else len(found), effects)
    if results["interactions"]:
        caption = "How much more a level gains with another than with that factor's first level."
        found.append(table(tables.interactions(results), caption, test, f"{label}-interactions", 2))
    if tables.timed(results):
        note = legends.speed_legend(results)
        found.append(table(tables.speed(results), "Decoding speed.", note, f"{label}-speed"))
    return HEADER + "\n".join(found)


def unused(results: Summary) -> list[str]:
    """Return the keys of `report.latex` that are no label or heading in `table.tex`."""
    keys = list(results["layout"].get("latex", {}))
    marks = {key: f"\0{place}\0" for place, key in enumerate(keys)}  # `escape` leaves no \0
    marked = render({**results, "layout": results["layout"] | {"latex": marks}}) if keys else ""
    return [key for key in keys if marks[key] not in marked]


def escape(text: str) -> str:
    spelt = (SPELLINGS.get(x, x) if x.isprintable() else "" for x in " ".join(text.split()))
    return "".join("-{}" if x == "-" and "--" in text else x for x in spelt)  # or they would join


def _scores(results: Summary) -> str:
    trained = [row for row in results["rows"] if row["seeds"] != [None]]
    counts = sorted({len(row["runs"]) for row in trained}) or [1]
    each = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    missing = sum(len(row["missing"]) for row in trained)
    gaps = f"; {missing} more failed or have not finished" * bool(missing)
    split, is_wide = legends.split_name(results).capitalize(), len(tables.columns(results)) > 1
    what = f"{split} {Scale.of(results, results['metric']).name if is_wide else 'scores'}"
    if counts == [1]:
        return f"{what} of 1 seed a row{gaps}"
    return f"{what}, as the mean ± standard deviation over {each} seeds{gaps}"


def _table(
    own: Mapping[str, str], grid: Grid, caption: str, note: str, label: str, words: int = 1
) -> str:
    """`own` has the user's LaTeX for some labels and headings."""

    def line(cells: list[str]) -> str:
        is_body = cells is not grid[0]
        written = [own.get(x) or _cell(x, is_body and at >= words) for at, x in enumerate(cells)]
        if not isinstance(cells[0], GroupName):
            return " & ".join(written) + r" \\"
        rule = "" if cells is grid[1] else "\\midrule\n"
        if any(cells[1:]):
            return rule + " & ".join(written) + r" \\"
        return rule + rf"\multicolumn{{{len(cells)}}}{{l}}{{\emph{{{written[0]}}}}} \\"

    header, *rows = map(line, grid)
    kind, size, gap = _fit(grid)
    lines = [
        rf"\begin{{{kind}}}",
        rf"\centering\{size}\setlength{{\tabcolsep}}{{{gap}pt}}",
        rf"\sbox0{{\begin{{tabular}}{{{'l' * words}{'r' * (len(grid[0]) - words)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        FITTED,
        rf"\par\smallskip{{\scriptsize\raggedright {escape(note)}\par}}",
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{tab:{label}}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def _fit(grid: Grid) -> tuple[str, str, int]:
    """Choose one column if the table fits it in a size that can be read, and else both."""

    def ems(text: str) -> float:
        width = sum(0.3 if x in NARROW else 0.8 if x in WIDE or x.isupper() else 0.52 for x in text)
        return width * (1.15 if getattr(text, "best", False) else 1)

    lines = [line for line in grid if any(line[1:])]
    width = sum(max(map(ems, column)) for column in zip(*lines, strict=True))
    tries = [*(("table", COLUMN, x) for x in SIZES[:2]), *(("table*", PAGE, x) for x in SIZES)]
    for kind, room, (size, points, gap) in tries:
        if width * points + 2 * gap * len(grid[0]) <= room:
            return kind, size, gap
    return "table*", size, gap


def _cell(cell: str, is_number: bool) -> str:
    text = escape(cell)
    if is_number and getattr(cell, "value", None) is not None:
        text = re.sub(r"\+(?=\d)", r"$+$", text).replace(" {*}", "$^*$").replace(" $^", "$^")
        text = text.replace("{[}", "[").replace("{]}", "]").replace(r" $\approx$", r"$^\approx$")
        text = text.replace(r"$^*$$\approx$", r"$^{*\approx}$")
    return rf"\textbf{{{text}}}" if getattr(cell, "best", False) else text
