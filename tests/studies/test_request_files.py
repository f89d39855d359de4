"""Study, sweep and config files as people save them, and past their limits."""

import unicodedata
from pathlib import Path

import pytest
import yaml
from builders import packaged_recipe, write_lines
from hypothesis import given
from hypothesis import strategies as st

from ablatory import InputError
from ablatory.config.overrides import Override
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
from ablatory.studies.design import design_study
from ablatory.studies.request_file import read_file
from ablatory.studies.study_file import read_study
from ablatory.studies.sweeps.design import SweepFile

TEXT = "question: På norsk, i 1e-3?\nbase:\n  data.target: no\n  optim.lr: 1e-3\n"
SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no final newline": lambda text: text.strip().encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "rules": lambda text: f"---\n{text}\n---\n".encode(),
}
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))


def read(content):
    Path("s.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_study(Path("s.yaml"))


@pytest.mark.parametrize("form", SAVED)
def test_ordinary_variation_reads_alike(form):
    for found in (read(SAVED[form](TEXT)), read_file(Path("s.yaml"), SweepFile, "")):
        assert found.question == "På norsk, i 1e-3?"
        assert found.base == {"data.target": "no", "optim.lr": 0.001}


@pytest.mark.parametrize("form", ["bom", "utf-16"])
def test_so_does_a_users_config_file(form):
    Path("conf/positions").mkdir(parents=True)
    text = "# @package _global_\npositions: {_target_: ablatory.nn.Alibi}\n"
    Path("conf/positions/mine.yaml").write_bytes(SAVED[form](text))
    assert (
        Seq2SeqComposer()
        .compose([Override("positions", "mine")])
        .positions.target.endswith("Alibi")
    )


def test_merged_mappings_yield_to_earlier_ones_and_to_the_rows_own():
    text = "rows:\n a: &a {x: 1, y: 1}\n b: &b {y: 2, z: 2}\n c: {x: 3, <<: [*a, *b]}"
    assert read(text).rows["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seeds: [1]\nquestion: p\xe5", "line 2: not UTF-8"),
        ("base:\n\tseed: 1", "line 2.*tabs"),
        ("question:\N{NO-BREAK SPACE}x\nbase: {}", "line 1 has a no-break space"),
        ("seeds: [1]\nseeds: [2]", "line 2 repeats the key 'seeds'"),
        ("base: {optim: {lr: 1}, optim.lr: 2}", "sets optim.lr twice"),
        ("seeds: [1]\n---\nseeds: [2]", "line 3 begins a second document"),
        ("base: !!python/object/apply:print []", "tag"),
        ("base: *absent", "undefined alias"),
        ("base: {<<: 1}", "<< takes mappings"),
        ("base: " + "[" * 100_000, "32 levels.*ABLATORY_MAX_YAML_DEPTH"),
        (CHAIN, "32 levels.*ABLATORY_MAX_YAML_DEPTH"),
        (LAUGHS, "50,000 keys and values.*ABLATORY_MAX_YAML_NODES"),
        ("#" * 2_000_001, "2,000,000 bytes.*ABLATORY_MAX_YAML_BYTES"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_what_cannot_be_read_is_named(content, message):
    with pytest.raises(InputError, match=f"^s.yaml.*{message}"):
        read(content)


def test_a_config_file_has_the_same_limits():
    write_lines("conf/optim/mine.yaml", [LAUGHS])
    with pytest.raises(InputError, match=r"mine\.yaml.*ABLATORY_MAX_YAML_NODES"):
        Seq2SeqComposer().compose([Override("optim", "mine")])


@pytest.mark.parametrize(
    "words",
    [
        ["seed=range(0, 1000000000000)"],
        ["optim.lr=range(0, 1, 1e-12)"],
        [f"model.{key}=range(1, 1000)" for key in ("ffn", "width", "encoder_layers")],
        ["model.ffn=range(1, 200)", "seed=range(0, 200)"],
    ],
)
def test_too_many_runs_are_refused_before_any_is_planned(words):
    with pytest.raises(InputError, match=r"10,000 runs.*ABLATORY_MAX_RUNS"):
        design_study(words, packaged_recipe())


def test_a_limit_is_exact_and_follows_its_variable(monkeypatch):
    words = ["model.ffn=1,2", "seed=1,2,3"]
    monkeypatch.setenv("ABLATORY_MAX_RUNS", "6")
    assert len(design_study(words, packaged_recipe()).variants) == 2
    monkeypatch.setenv("ABLATORY_MAX_RUNS", "5")
    with pytest.raises(InputError, match="2 rows by 3 seeds are over the limit of 5 runs"):
        design_study(words, packaged_recipe())
    monkeypatch.setenv("ABLATORY_MAX_YAML_DEPTH", "3")
    assert read("base: {a: [1]}").base == {"a": [1]}
    with pytest.raises(InputError, match="3 levels"):
        read("base: {a: [[1]]}")


KEYS = st.text("abc", min_size=1, max_size=2)
NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.sampled_from(["no", "1", "true", "a b", "", "文"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.dictionaries(KEYS, VALUES), st.booleans(), st.sampled_from(sorted(SAVED)))
def test_what_is_written_reads_back(base, flow, form):
    text = yaml.safe_dump({"base": base}, default_flow_style=flow, allow_unicode=True)
    assert read(SAVED[form](text)).base == base
