"""`inspect`, from a trained run to its pages in a browser."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch
from builders import TOY_MODEL, contents, list_as_published, toy, write_pairs
from conftest import isolate, make_inline

import ablatory
from ablatory import InputError
from ablatory.cli.main import main
from ablatory.models.batching import make_batch
from ablatory.recipes.seq2seq.inspection.heads import find_sites, sensitivities
from ablatory.recipes.seq2seq.inspection.maps import assemble
from ablatory.recipes.seq2seq.inspection.pages import lay_out, write_sentence
from ablatory.recipes.seq2seq.inspection.recording import record
from ablatory.recipes.seq2seq.translator import Translator
from ablatory.search import Greedy
from ablatory.text import demo

HOSTILE = '</script><script>alert(1)</script><!-- =a|b_%&\\ {{ 7 }} "我们喜欢猫"'
OPACITIES = """() => {
    const map = document.querySelector("#cells canvas");
    const { data } = map.getContext("2d").getImageData(0, 0, map.width, map.height);
    return [...data].filter((_, at) => at % 4 == 3);
}"""
LEARNING = ["trainer.max_steps=40", "optim.lr=0.02", "attention.heads=2", "data.max_length=80"]
QUICK = ["search.max_ratio=1", "search.max_extra=2"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Folders of runs by name. Their corpus holds each character of HOSTILE."""
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, folder := tmp_path_factory.mktemp("inspected"))
        make_inline(patch)
        write_pairs("train.tsv", [*demo.generate(200)["train"], (HOSTILE, HOSTILE)])
        write_pairs("test.tsv", [*demo.generate(200)["test"][:9], (HOSTILE, HOSTILE)])
        files = [f"data.{split}={folder}/{split}.tsv" for split in ("train", "valid", "test")]
        short = ["trainer.max_steps=2", "trainer=cpu", "logger=none"]
        points = [
            "data=tsp",
            "decoder=pointer",
            "data.points=5",
            "data.pairs=20",
            *TOY_MODEL,
            *short,
        ]
        asked = {
            "at": toy(*files, "data.keep_overlap=true", *LEARNING, *QUICK, "metrics=[chrf]"),
            "nat": toy(*files, *LEARNING[2:], "decoder=nat_fertility"),
            "tsp": points,
        }
        return {name: ablatory.train(*words) for name, words in asked.items()}


@pytest.fixture
def at(runs):
    return runs["at"]["dir"]


@pytest.mark.slow
def test_a_test_line_has_the_runs_own_output_and_its_reference(runs, at, capsys):
    assert main(["inspect", at, "--line", "3", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found == ablatory.inspect(at, line=3)
    sentence = found["sentence"]
    assert (sentence["source"], sentence["reference"]) == demo.generate(200)["test"][2]
    assert sentence["output"] == Path(runs["at"]["hypotheses"]).read_text().split("\n")[2]
    assert ablatory.inspect(at)["sentence"]["line"] == 1
    assert ablatory.inspect(at, "search=beam")["report"] != found["report"]

    assert main(["inspect", at, "--text", "Ж " + "the cat " * 60]) == 0
    printed = capsys.readouterr().out
    assert "cut to the run's data.max_length=80" in printed
    assert "lacks 1 of the input's tokens" in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("run", "words", "message"),
    [
        ("at", ["--line", "0"], "has 1 to 10"),
        ("at", ["--line", "11"], "has 1 to 10"),
        ("at", ["--text", " "], "not an empty one"),
        ("at", ["--text", "caf\udce9"], "not valid UTF-8"),
        ("at", ["--text", "a", "--line", "1"], "not both"),
        ("at", ["the cat"], "after --text"),
        ("at", ["--sentences", "5"], "--heads"),
        ("at", ["--heads", "--sentences", "0"], "too few"),
        ("at", ["attention.heads=1"], "fixed in a trained run"),
        ("at", ["--name", "../up"], "cannot name"),
        ("tsp", ["--text", "the cat"], "should be points"),
        ("tsp", ["--text", "0 0 1 1"], "three or more"),
        ("tsp", ["--text", "0.5 " * 2000], "has 1000 points, more than"),
        ("tsp", ["--text", "0 0 1 1 0 1 output 1 4"], "from 1 to 3"),
    ],
)
def test_a_wrong_request_gets_one_message_and_writes_nothing(runs, run, words, message, capsys):
    assert main(["inspect", runs[run]["dir"], *words]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("reports").exists()


@pytest.mark.slow
def test_the_page_shows_the_chosen_heads_weights_and_keeps_text_as_text(
    at, open_page, chinese_font
):
    sentence = ablatory.inspect(at, line=10)["sentence"]
    page = open_page(sentence["page"], dark=True, phone=True)
    assert page.locator("#source, #reference").all_text_contents() == [HOSTILE] * 2
    assert page.locator("#kinds button").all_text_contents() == ["Encoder", "Decoder", "Cross"]
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    page.get_by_role("button", name="Encoder").tap()
    page.get_by_label("Layer 1, head 2").tap()
    assert page.inner_text("#chosen") == "Encoder, layer 1, head 2"
    keys, weights = page.locator("#keys span"), np.array(sentence["attention"][0]["weights"][1])
    assert "".join(keys.all_text_contents()) == f"·{HOSTILE.replace(' ', '·')}</s>"
    painted = np.reshape(page.evaluate(OPACITIES), weights.shape)
    np.testing.assert_allclose(painted / 255, weights, atol=0.003)
    page.check("#stretch")
    assert (np.reshape(page.evaluate(OPACITIES), weights.shape).max(1) == 255).all()
    page.locator("#cells").tap(position={"x": 13 * 2.5, "y": 13 * 4.5})
    page.locator("#cells").press("ArrowRight")
    assert float(page.inner_text("#readout b")) == pytest.approx(weights[4, 3], abs=6e-4)

    assert page.locator("#keys [title*=猫]").bounding_box()["height"] >= 12  # it is not clipped
    tools = page.context.new_cdp_session(page)
    root = tools.send("DOM.getDocument")["root"]["nodeId"]
    tools.send("CSS.enable")
    label = tools.send("DOM.querySelector", {"nodeId": root, "selector": "#keys [title*=猫]"})
    fonts = tools.send("CSS.getPlatformFontsForNode", label)["fonts"]
    assert any(font["familyName"] in chinese_font for font in fonts)


@pytest.mark.slow
def test_the_page_shows_fertilities_a_copy_gate_and_passes(runs, open_page):
    result = ablatory.inspect(runs["nat"]["dir"], text=HOSTILE)
    sentence = result["sentence"]
    fertilities, slots = sentence["source_values"]["fertility"], len(sentence["output_tokens"])
    assert sum(fertilities) == slots
    sentence["output_values"] = {"copying": [0.25] * slots, "<b>": [-3.0] * slots}
    sentence["attention"] += [x | {"pass": 2, "module": "again"} for x in sentence["attention"]]
    page = open_page(write_sentence(result, Path(), "more"))
    assert page.locator("h2").all_text_contents() == [
        "Fertilities",
        "Copy gate",
        "<b>",
        "Attention",
    ]
    shown = page.locator("[data-name=fertility] data").all_text_contents()
    assert list(map(int, shown)) == fertilities
    assert page.inner_text("#module") == "again"
    page.select_option("#passes select", "1")
    assert page.inner_text("#module") == "decoder.stack.layers.0.cross_attention"


@pytest.mark.slow
def test_the_page_draws_a_tour_beside_the_reference(runs, open_page):
    text = "0 0 20 0 20 10 0 10 output 1 2 3 4 1"
    sentence = ablatory.inspect(runs["tsp"]["dir"], text=text)["sentence"]
    page = open_page(sentence["page"])
    corners = {"1": "20.0 290.0", "2": "380.0 290.0", "3": "380.0 110.0", "4": "20.0 110.0"}
    for name in ("output", "reference"):
        lines = [x.get_attribute("d") for x in page.locator(f".plane .{name} path").all()]
        stops = [corners[number] for number in sentence[name].split()]
        assert [line[1:].split("L")[0] for line in lines] == stops[:-1]
        assert [line.split("L")[-1] for line in lines] == stops[1:]
    assert page.inner_text("#chosen") == "Pointer, layer 1, head 1"


@pytest.mark.parametrize(
    ("task", "output", "edges"),
    [
        ("delaunay", "1 2 3 4 3 2 1", [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)]),
        ("convex_hull", "1 1 2 4", [(0, 1), (1, 3)]),
        ("convex_hull", "1 5 1", None),
    ],
)
def test_a_faulty_answer_is_drawn_as_it_was_written(task, output, edges):
    sentence = {"points": [[1, 1]] * 4, "task": task, "output": output, "reference": None}
    assert lay_out(sentence).output == edges


@pytest.mark.slow
def test_heads_are_ranked_on_validation_data_and_pruned_in_that_order(runs, at, open_page):
    result = ablatory.inspect(at, heads=True)
    found, ranked = result["heads"], sorted(result["heads"]["heads"], key=lambda x: -x["rank"])
    assert found["unmasked"] == {split: runs["at"][split]["chrf"] for split in ("valid", "test")}
    assert [x["importance"] for x in ranked] == sorted(x["importance"] for x in ranked)
    assert sum(x["importance"] ** 2 for x in ranked) == pytest.approx(3)
    assert [stage["pruned"] for stage in found["pruning"]] == list(range(7))

    translator = Translator(Path(at, "train"), Greedy(1, 2), 80, torch.device("cpu"))
    valid = [translator.encode(pair) for pair in demo.generate(200)["valid"][:12]]
    model, pairs = translator.model, [make_batch([source], [target]) for source, target in valid]
    sites = find_sites(assemble(model, record(model, translator.search, valid[0][0], 80)))
    expected = torch.cat(sensitivities(model, sites, pairs)).tolist()
    assert [x["sensitivity"] for x in found["heads"]] == pytest.approx(expected)

    # A copy of the run, in which the heads have lost their values.
    shutil.copytree(Path(at).parent, "cut", symlinks=True)
    weights = torch.load(file := Path("cut", result["run"], "train", "weights.pt"))

    def chrf_without(heads, split):
        cut = {key: value.clone() for key, value in weights.items()}
        for head in heads:
            for part in ("weight", "bias"):
                cut[f"{head['module']}.value.{part}"].view(2, -1)[head["head"] - 1] = 0
        torch.save(cut, file)
        list_as_published(file)
        lines = Path(runs["at"]["config"]["data"][split][0]).read_text().splitlines()
        sources, references = zip(*(line.split("\t") for line in lines), strict=True)
        outputs = ablatory.generate(file.parents[1], lines=sources)
        return pytest.approx(sacrebleu.corpus_chrf(outputs, [references]).score)

    assert found["pruning"][4]["test"]["score"] == chrf_without(ranked[:4], "test")
    assert found["pruning"][4]["test"]["delta"] != 0
    assert ranked[-1]["masked"]["score"] == chrf_without(ranked[-1:], "valid")
    cross = [head for head in ranked if head["kind"] == "cross"]
    assert found["pruning_by_kind"]["cross"][1]["test"]["score"] == chrf_without(cross[:1], "test")

    page = open_page(found["page"], phone=True)
    assert page.locator("#ranking tbody tr").count() == 6
    assert page.evaluate("[...document.images].filter(x => x.naturalWidth).length") == 4
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.slow
def test_an_interrupted_ablation_goes_on_to_the_same_bytes(runs, monkeypatch):
    decode, decoded = Translator.__call__, []

    def ablate(stop_at=None):
        def counting(translator, lines):
            if len(decoded) == stop_at:
                raise KeyboardInterrupt
            decoded.append(lines)
            return decode(translator, lines)

        decoded.clear()
        monkeypatch.setattr(Translator, "__call__", counting)
        return ablatory.inspect(runs["nat"]["dir"], heads=True, sentences=3)["report"]

    first, needed = contents(folder := ablate()), len(decoded)
    assert {len(lines) for lines in decoded} == {3}
    assert sorted(Path(name).suffix for name in first) == [
        *[".html", ".json", ".json"],
        *[".pdf"] * 4,
        *[".svg"] * 4,
    ]
    shutil.rmtree(folder)
    with pytest.raises(KeyboardInterrupt):
        ablate(stop_at=5)
    assert contents(ablate()) == first
    assert len(decoded) == needed - 5


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_a_run_without_heads_or_without_its_validation_set_says_so():
    run = ablatory.train(*toy("encoder=gru", "decoder=gru", "attention=none", *QUICK))["id"]
    assert ablatory.inspect(run)["sentence"]["warnings"][-1] == "This model shows no attention."
    with pytest.raises(InputError, match="no attention heads to mask"):
        ablatory.inspect(run, heads=True)
    write_pairs("valid.tsv", [("a cat", "another")])
    with pytest.raises(InputError, match="no longer the validation set"):
        ablatory.inspect(run, heads=True)
