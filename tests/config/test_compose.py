from pathlib import Path

import pytest
from builders import config_of, options, plan, toy, write_lines
from hypothesis import given
from hypothesis import strategies as st

import ablatory
from ablatory import InputError
from ablatory.commands.train import run_config
from ablatory.config.overrides import Override, parse_choices, parse_override
from ablatory.config.tree import resolved
from ablatory.config.yaml_text import read_yaml_text

GROUPS = "data tokenizer model attention positions encoder optim trainer launcher logger"


@pytest.mark.slow
@pytest.mark.parametrize("group", GROUPS.split())
def test_every_option_composes_to_its_own_config(group):
    special = {"points": "data=tsp", "pretrained": "model=pretrained model.name=x optim.lr=1e-4"}
    special["bpe_8k"] = "tokenizer=bpe_8k data=multi30k"  # the demo brings a size of its own
    chosen = [special.get(x, f"{group}={x}") for x in options(group)]
    configs = [config_of(*choice.split()).model_dump_json() for choice in chosen]
    assert len(set(configs)) == len(configs) > 0


@pytest.mark.slow
@pytest.mark.parametrize("data", options("data"))
def test_what_is_typed_beats_a_corpus(data):
    config = config_of("optim.batch_tokens=77", f"data={data}", "model=base", "search=beam")
    assert (config.model.width, config.model.norm, config.attention.heads) == (512, "post", 8)
    assert config.optim.batch_tokens == 77
    assert config.search.target.endswith("Beam")


def test_files_brings_the_recipe_of_multi30k():
    files, multi30k = run_config("data=files"), run_config("data=multi30k")
    assert (files["trainer"]["max_epochs"], files["model"]["dropout"]) == ("auto", "auto")
    files["trainer"]["max_epochs"], files["model"]["dropout"] = 6, 0
    assert {key for key in files if files[key] != multi30k[key]} == {"data", "tokenizer"}
    assert (
        plan(*toy(), "tokenizer.vocab_size=auto").config.tree()["tokenizer"]
        == multi30k["tokenizer"]
    )


def test_a_users_group_file_beats_a_recipe():
    write_lines("conf/optim/mine.yaml", ["defaults: [adam, _self_]", "batch_tokens: 9", "lr: 1e-2"])
    optim = run_config("data=demo", "model=base", "optim=mine")["optim"]
    assert (optim["batch_tokens"], optim["lr"]) == (9, 0.01)


def test_so_does_one_that_shadows_a_default_or_sets_a_limit():
    write_lines("conf/tokenizer/bpe.yaml", ["kind: bpe", "vocab_size: 77"])
    write_lines("conf/trainer/long.yaml", ["defaults: [auto, _self_]", "max_steps: 99999"])
    config = run_config("trainer=long")
    assert (config["tokenizer"]["vocab_size"], config["trainer"]["max_epochs"]) == (77, None)


def test_the_config_dir_comes_before_conf_and_conf_before_the_package():
    for folder, base in (("conf", 2), ("other", 3)):
        write_lines(
            f"{folder}/positions/sinusoidal.yaml",
            ["_target_: ablatory.nn.Sinusoidal", f"base: {base}"],
        )
    write_lines("conf/config.yaml", ["of: another program"])
    assert run_config()["positions"]["base"] == 2
    assert run_config(config_dir=Path("other"))["positions"]["base"] == 3


def test_a_typed_limit_lifts_the_recipes_other_one():
    assert config_of("trainer.max_steps=100000").trainer.max_epochs is None
    assert config_of("trainer.max_steps=5", "trainer.max_epochs=2").trainer.max_epochs == 2


def test_interpolation_sees_typed_values():
    assert config_of("model.ffn=${model.width}", "model.width=64").model.ffn == 64


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model.widht=64", "did you mean 'model.width'"),
        ("heads=2", "did you mean 'attention.heads'"),
        ("position=rope", "did you mean 'positions'"),
        ("positions=roep", "did you mean 'rope'"),
        ("+optim.lrr=1", "did you mean 'optim.lr'"),
        ("+positions.bass=1", "did you mean 'positions.base'"),
        ("model={widht:3}", "did you mean 'model.width'"),
        ("optim.lr=fast", "optim.lr='fast' is not valid"),
        ("optim.lr=nan", "optim.lr=nan is not valid"),
        ("model.width=true", "model.width=True is not valid"),
        ("model.dropout=1", "less than 1"),
        ("model.norm=middle", "'pre', 'post' or 'none'"),
        ("seed=-1", "seed=-1 is not valid"),
        ("search=beam search.beam_size=0", "search.beam_size=0 is not valid"),
        ("search.beam_size=5", "search=beam"),
        ("attention.heads=3", "attention.heads=3 must divide model.width=128"),
        ("attention.kv_heads=3", "must divide attention.heads=4"),
        ("positions=rope attention.heads=128", "make it even"),
        ("positions=learned positions.max_length=20", "must exceed data.max_length"),
        ("decoder.provides=[]", "needs 'stepwise'"),
        ("optim.bpe_dropout=0.1 tokenizer=char", "needs tokenizer=bpe"),
        ("optim.bpe_dropout=0.1 decoder=nat_fertility", "alignments count"),
        ("trainer.max_epochs=null", "no end"),
        ("~model.width", "model.width is not set"),
        ("model.ffn=${nothing}", "model.ffn"),
        ("seed=1,2", "ablatory study"),
        ("positions=[rope,none]", "chooses several"),
        ("quickstart", "KEY=VALUE"),
        ("data.train=[a,b,c]", "source_file,target_file"),
    ],
)
def test_bad_overrides_are_refused_with_the_cause(overrides, message):
    with pytest.raises(InputError) as refusal:
        config_of(*overrides.split())
    assert message in str(refusal.value)


@pytest.mark.parametrize("text", ["width: [1", "- 1"])
def test_a_broken_group_file_is_named(text):
    write_lines("conf/model/broken.yaml", [text])
    with pytest.raises(InputError, match=r"broken\.yaml"):
        run_config("model=broken")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("müller/x.tsv", "müller/x.tsv"),
        ("a (1).tsv", "a (1).tsv"),
        ("[语料/a.en, b (1).de]", ["语料/a.en", "b (1).de"]),
        ("1e-3", 0.001),
        ("no", "no"),
    ],
)
def test_values_need_no_quotes(text, value):
    assert parse_override(f"key={text}").value == value


def test_lists_of_values_use_hydras_grammar():
    assert [each.value for each in parse_choices("seed=range(1,4)")] == [1, 2, 3]
    assert [each.value for each in parse_choices("a=[x,y],'1',null")] == [["x", "y"], "1", None]
    assert [each.value for each in parse_choices("a=ä.tsv,ö.tsv")] == ["ä.tsv", "ö.tsv"]


def test_one_value_that_needs_quotes_leaves_the_others_their_types():
    assert [each.value for each in parse_choices("a=ä.tsv,null,false")] == ["ä.tsv", None, False]
    assert parse_override("a=[64,128,]").value == [64, 128]
    with pytest.raises(InputError, match="a comma without a value"):
        parse_choices("a=true,false,")


@pytest.mark.parametrize("key", ["base-lr", "'größe'", '"base"'])
def test_an_interpolation_finds_a_key_of_any_spelling(key):
    tree = {key.strip("'\""): 0.5, "lr": f"${{oc.select:{key},0.1}}"}
    assert resolved(tree)["lr"] == 0.5


def test_a_time_that_yaml_would_read_as_a_number_is_refused():
    with pytest.raises(InputError, match="line 1: YAML reads 12:00:00 as a number"):
        read_yaml_text(Path(write_lines("slurm.yaml", ["time: 12:00:00"])))
    assert read_yaml_text(Path(write_lines("slurm.yaml", ["time: '12:00:00'"])))


@pytest.mark.parametrize(
    ("file", "text", "choice"),
    [
        ("experiment/e", "model: {width: 64}", "+experiment=e"),
        ("data/mine", "{defaults: [files, _self_], data: {name: demo}}", "data=mine"),
    ],
)
def test_a_file_without_its_header_is_told_so(file, text, choice):
    write_lines(f"conf/{file}.yaml", [text])
    with pytest.raises(InputError, match="needs `# @package _global_`"):
        ablatory.train(choice, dry_run=True)


def test_fine_tuning_makes_another_variant():
    words = "decoder=nat_fertility", "teacher=at"
    assert config_of(*words).variant() != config_of(*words, "decoder.finetune=true").variant()


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(SCALARS | st.lists(SCALARS, max_size=3))
def test_a_printed_override_parses_back(value):
    assert parse_override(str(Override("a.b", value))) == Override("a.b", value)
