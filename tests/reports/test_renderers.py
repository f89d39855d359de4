"""The shared style sheet, in the browser; and that the real TeX refuses what is wrong."""

from importlib.resources import files
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def test_the_style_follows_the_system_unless_the_page_chooses(open_page):
    style = files("ablatory.reports").joinpath("assets/page.css").read_text()
    Path("page.html").write_text(f"<!doctype html><style>{style}</style><p>text")
    background = "getComputedStyle(document.body).backgroundColor"
    light, dark = open_page("page.html"), open_page("page.html", dark=True)
    assert light.evaluate(background) == "rgb(255, 255, 255)" != dark.evaluate(background)
    dark.evaluate("document.documentElement.dataset.theme = 'light'")
    assert dark.evaluate(background) == "rgb(255, 255, 255)"


def test_tex_sets_a_table_and_refuses_a_bare_underscore(compile_latex):
    table = r"\begin{tabular}{l}\toprule %s\\ \bottomrule\end{tabular}"
    assert compile_latex(table % r"a\_b").read_bytes().startswith(b"%PDF")
    with pytest.raises(AssertionError, match="Missing"):
        compile_latex(table % "a_b")
