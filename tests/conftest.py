import gc
import os
import shutil
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from ablatory.config.compose import Composer
from ablatory.engine.launch.slurm import queue
from ablatory.engine.store import Store

# `make gpu-check` runs without either.
with suppress(ImportError):
    import submitit  # noqa: F401  It resets logging; absl's handler would then close pytest's stream.
with suppress(ImportError):
    from hypothesis import settings

    settings.register_profile(
        "fixed", derandomize=True, deadline=None, database=None, max_examples=40
    )
    settings.load_profile("fixed")

DATA = os.environ.get("ABLATORY_DATA")
CORPORA = Path(DATA).resolve() if DATA else None
os.environ["OMP_NUM_THREADS"] = "1"


def isolate(patch, folder):
    """A working folder, store, corpus cache and W&B identity that are the test's own."""
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        patch.delenv(name)
    patch.chdir(folder)
    patch.setenv("ABLATORY_HOME", str(folder / "runs"))
    patch.setenv("ABLATORY_DATA", str(folder / "corpora"))
    patch.setenv("XDG_STATE_HOME", str(folder / "state"))
    patch.setenv("NETRC", str(folder / "netrc"))
    for name in ("CONFIG", "CACHE", "DATA"):
        patch.setenv(f"WANDB_{name}_DIR", str(folder / "wandb-home"))


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all that torch and transformers have defined


@pytest.fixture
def tmp_path(tmp_path):
    """A run of own code links all that lies two levels above it, so no other test's folder may."""
    (folder := tmp_path / "a" / "b").mkdir(parents=True)
    return folder


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)


@pytest.fixture(autouse=True)
def subnormals_restored():
    """A step made in this process flushes them to zero, and Hypothesis then draws no floats."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture(autouse=True)
def undrawn(request, monkeypatch):
    """A study's figures take longer than a toy study, so only the tests about them draw them."""
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("ablatory.reports.plots.available", lambda *_: {})
        monkeypatch.setattr("ablatory.reports.sweep.plots.available", lambda _: {})


@pytest.fixture(autouse=True, scope="session")
def compose_packaged_groups_once():
    """Hydra takes a tenth of a second each time, and the packaged files do not change."""
    load, composed = Composer._load, {}

    def remembering(composer, choices):
        key = type(composer), *map(str, choices)
        if composer.own_dirs or composer.primary != "ablatory":
            return load(composer, choices)
        if key not in composed:
            composed[key] = load(composer, choices)
        return composed[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Composer, "_load", remembering)
        yield


@pytest.fixture
def real_data(monkeypatch):
    """Gives the folder of a real corpus, or skips."""

    def folder(name):
        if CORPORA is None or not (CORPORA / name).is_dir():
            pytest.skip(f"ABLATORY_DATA holds no {name}")
        monkeypatch.setenv("ABLATORY_DATA", str(CORPORA))
        return CORPORA / name

    return folder


@pytest.fixture(scope="session")
def committed(tmp_path_factory):
    """The README and the reports as git has them, whatever has been run in the checkout since."""
    from builders import REPOSITORY, tracked

    folder = tmp_path_factory.mktemp("committed")
    if not (files := tracked("README.md", "reports")):
        pytest.skip("this is no clone")
    subprocess.run(
        ["git", "checkout-index", f"--prefix={folder}/", *files], cwd=REPOSITORY, check=True
    )
    return folder


def service(variable, name):
    """`.ci/services` starts it, and sets the variable. Inside that, nothing may skip."""
    if not os.environ.get(variable):
        pytest.skip(f"no {name} to test against: run the tests as `.ci/services make test`")
    return os.environ[variable]


@pytest.fixture
def slurm(monkeypatch):
    monkeypatch.setenv("SLURM_CONF", service("ABLATORY_TEST_SLURM", "Slurm cluster"))
    yield
    for job in queue.under_way(Store()).values():
        queue.call("scancel", job.id)


@pytest.fixture
def postgresql():
    """The URL of an empty database."""
    import psycopg

    url, name = service("ABLATORY_TEST_POSTGRESQL", "PostgreSQL server"), f"t{uuid.uuid4().hex}"
    with psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
    return f"{url.rpartition('/')[0]}/{name}"


def lacking(name):
    """`.ci/run` installs what renders pages and tables. Under it, nothing may skip."""
    give_up = pytest.fail if os.environ.get("ABLATORY_TEST_RENDERERS") else pytest.skip
    give_up(f"no {name} on this machine: `.ci/renderers` installs it")


def answer(program, *arguments):
    """What it prints, or nothing if it is not installed."""
    if not shutil.which(program):
        return ""
    return subprocess.run([program, *arguments], capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None) or lacking("Chromium")
    with sync_playwright() as playwright:
        yield (chromium := playwright.chromium.launch(executable_path=program))
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Opens an HTML file as a Playwright page.

    The test fails if the page logs an error, throws, opens a dialog or asks for any other file.
    """
    contexts, faults = [], []

    def open_file(path, dark=False, phone=False):
        url = Path(path).resolve().as_uri()
        context = browser.new_context(
            color_scheme="dark" if dark else "light",
            viewport={"width": 375, "height": 740} if phone else {"width": 1200, "height": 900},
            is_mobile=phone,
            has_touch=phone,
            offline=True,
        )
        contexts.append(context)

        def on_request(request):
            if request.url != url and not request.url.startswith(("data:", "blob:")):
                faults.append(f"request for {request.url}")

        page = context.new_page()
        page.set_default_timeout(10_000)
        page.on("request", on_request)
        page.on("console", lambda note: note.type == "error" and faults.append(note.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda box: (faults.append(f"dialog: {box.message}"), box.dismiss()))
        page.goto(url)
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="session")
def chinese_font():
    return answer("fc-list", ":lang=zh", "family") or lacking("font with Chinese characters")


@pytest.fixture
def compile_latex(tmp_path):
    """Sets a fragment in an article that loads booktabs, and gives the PDF, beside its log."""
    if not (shutil.which("pdflatex") and answer("kpsewhich", "booktabs.sty")):
        lacking("TeX with booktabs")

    def compile_fragment(fragment, preamble=""):
        source = tmp_path / f"latex-{uuid.uuid4().hex}" / "paper.tex"
        source.parent.mkdir()
        head = [r"\documentclass{article}", r"\usepackage{booktabs}", preamble]
        body = [r"\begin{document}", fragment, r"\end{document}"]
        source.write_text("\n".join(head + body), encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape"]
        done = subprocess.run([*command, source.name], cwd=source.parent, capture_output=True)
        assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
        return source.with_suffix(".pdf")

    return compile_fragment


@pytest.fixture
def inline(monkeypatch):
    """Makes steps in this process, which spares each launch the import of torch."""
    make_inline(monkeypatch)


def make_inline(patch):
    from builders import InlinePool

    patch.setattr("ablatory.engine.launch.local.Pool", InlinePool)
    patch.setattr("torch.set_num_threads", lambda _: None)  # tests run side by side
    patch.setattr("torch.set_flush_denormal", lambda _: None)
    patch.setattr("ablatory.engine.worker._log_to", lambda _: None)
