"""The maps against routes that never show anything."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from builders import TOY_MODEL, config_of, options, shape_of, small_model
from torch import nn
from torch.testing import assert_close

from ablatory.errors import InputError, RunError
from ablatory.models import Decoder, Memory
from ablatory.models.batching import make_batch
from ablatory.nn import Positions, kernels, show_attention, show_output
from ablatory.nn.attention import Attention
from ablatory.nn.scores import ScaledDot
from ablatory.recipes.seq2seq.contract.subject import Subject
from ablatory.recipes.seq2seq.inspection.heads import find_sites
from ablatory.recipes.seq2seq.inspection.maps import assemble
from ablatory.recipes.seq2seq.inspection.recording import record
from ablatory.recipes.seq2seq.inspection.sentence import examine
from ablatory.search import Greedy, NoisyParallel, translate
from ablatory.text.points.tokens import PointTokens
from ablatory.text.symbols import EOS, PAD
from ablatory.text.tokenizer import Tokenizer

LETTERS = Tokenizer.train(["abcde fghij klmno"], "char", 20)
TEXT, POINTS = "ab cdf", "0.1 0.2 0.9 0.1 0.5 0.5 0.8 0.9 0.2 0.7"
LIMIT = 9
GREEDY = Greedy(2, 10)
PRECISION = {"atol": 1e-4, "rtol": 0}


def system(words="", model=None, search=None):
    """What `examine` needs of a translator, around an untrained model."""
    config = config_of(*TOY_MODEL, *words.split())
    tokenizer = LETTERS if config.model.source == "words" else PointTokens.up_to(16)
    return SimpleNamespace(
        model=model or small_model(*words.split()),
        search=search or config.search.build(),
        tokenizer=tokenizer,
        encode=tokenizer.encode,
        max_length=LIMIT,
        seed=0,
    )


def decoded(x, text=TEXT):
    """The source and the output as tensors of one row, each with its end token."""
    [output] = translate(x.model, x.search, sources := x.encode([text]), LIMIT)
    return torch.tensor(sources), torch.tensor([[*output, EOS]])


def weights_by_path(found):
    maps = found["attention"]
    return {(each["module"], each["pass"]): torch.tensor(each["weights"]) for each in maps}


@pytest.fixture
def fused_weights(monkeypatch):
    """Takes the GPU's path. Given identities as values, its kernel returns its own weights."""
    kernel, calls = F.scaled_dot_product_attention, []

    def noting(queries, keys, values, mask, scale):
        identity = torch.eye(keys.size(2)).expand(*keys.shape[:2], -1, -1)
        calls.append(kernel(queries, keys, identity, mask, scale=scale).detach())
        return kernel(queries, keys, values, mask, scale=scale)

    monkeypatch.setattr(kernels, "CPU", kernels.GPU)
    monkeypatch.setattr(F, "scaled_dot_product_attention", noting)
    return calls


def in_order_of_use(found):
    def when(x):
        within_layer = ["encoder", "decoder", "positional", "cross"].index(x["kind"])
        return x["kind"] != "encoder", x["pass"], x["layer"], within_layer

    return [torch.tensor(x["weights"]) for x in sorted(found["attention"], key=when)]


@pytest.mark.slow
@pytest.mark.parametrize("decoder", options("decoder"))
def test_every_decoder_shows_whole_maps_of_its_real_output(decoder):
    is_pointer = decoder == "pointer"
    x, text = system(f"decoder={decoder}" + " data=tsp" * is_pointer), [TEXT, POINTS][is_pointer]
    found = examine(x, text)
    assert found["output"] == x.tokenizer.decode(decoded(x, text)[1][0, :-1].tolist())
    used = {name for name, module in x.model.named_modules() if isinstance(module, Attention)}
    assert used <= {each["module"] for each in found["attention"]}
    for each in found["attention"]:
        weights, inside = torch.tensor(each["weights"]), each["kind"] == "encoder"
        assert_close(weights.sum(-1), torch.ones(weights.shape[:2]), atol=1e-3, rtol=0)
        assert each["queries"] == found["source_tokens" if inside else "output_tokens"]
        assert (each["keys"] == found["source_tokens"]) == (each["over"] == "source")
        assert (each["over"] == "output") == (each["kind"] in ("decoder", "positional"))
        assert not each["keys"][0].startswith("#")


@pytest.mark.parametrize(
    "words",
    [
        "search=beam positions=alibi attention.kv_heads=2",
        "model.shared_layers=true model.encoder_layers=2 attention.cross_heads=2",
        "decoder=cnn encoder=gru encoder.self_attention=true",
        "decoder=lstm encoder=cnn",
    ],
)
def test_steps_show_what_the_fused_kernel_computes_in_one_pass(words, fused_weights):
    x = system(words)
    source, target = decoded(x)
    assert target.size(1) > 2
    fused_weights.clear()
    x.model.decoder.log_probs(x.model.encoder(source), target)
    expected = [each[0] for each in fused_weights]
    assert_close(in_order_of_use(examine(x, TEXT)), expected, **PRECISION)


def test_the_decoders_keys_are_the_tokens_before_those_that_it_writes():
    found = examine(system(), TEXT)
    [own, *_] = (each for each in found["attention"] if each["kind"] == "decoder")
    assert found["source_tokens"] == [*"▁ab▁cdf", "</s>"]
    assert own["keys"] == ["<s>", *own["queries"][:-1]]
    assert own["queries"][-1] == "</s>"


def test_of_several_candidates_the_winner_is_shown_without_its_padding(fused_weights):
    x = system("decoder=nat_fertility decoder.max_fertility=1")
    x.search, unlike_the_first = NoisyParallel(small_model(seed=1), samples=6, dedup=False), 0
    for text in (TEXT, "fe dcba", "kl", "on mi"):
        found, (source, target) = examine(x, text), decoded(x, text)
        decoder, memory = x.model.decoder, x.model.encoder(source)
        plan = torch.tensor([found["source_values"]["fertility"]])
        plans = decoder.plans(memory, LIMIT + 1, 6)
        unlike_the_first += not plan.equal(plans[:1]) and plan.sum() < plans.sum(1).max()
        fused_weights.clear()
        labels = decoder.fill(x.model.encoder(source), plan).logits.argmax(-1)[0].tolist()
        assert decoder.read(labels) == target[0, :-1].tolist()
        assert found["output_tokens"] == LETTERS.pieces(labels)
        expected = [each[0] for each in fused_weights]
        assert_close(in_order_of_use(found), expected, **PRECISION)
    assert unlike_the_first


def test_each_pass_of_mask_predict_has_its_own_maps(fused_weights):
    x = system("decoder=cmlm search.samples=1 search.iterations=3 model.shared_layers=true")
    x.model.decoder.plans = lambda *_: torch.tensor([6])
    decoded(x)
    expected, found = [each[0] for each in fused_weights], examine(x, TEXT)
    assert {each["pass"] for each in found["attention"]} == {1, 2, 3}
    assert_close(in_order_of_use(found), expected, **PRECISION)


def test_the_copy_gate_and_its_map_give_back_the_models_probabilities():
    x = system("decoder=pointer_generator decoder.coverage=true search=beam")
    found, (source, target), decoder = examine(x, TEXT), decoded(x), x.model.decoder
    memory, [attention] = x.model.encoder(source), weights_by_path(found)["decoder", 1]
    copying = torch.tensor(found["output_values"]["copying"])[:, None]
    generated = decoder.body.log_probs(memory, target)[0].exp()
    copied = attention @ F.one_hot(source[0], generated.size(1)).float()
    expected = decoder.log_probs(memory, target)[0].exp()
    assert_close(torch.lerp(generated, copied, copying), expected, atol=3e-4, rtol=0)


@pytest.mark.parametrize("task", ["tsp", "convex_hull"])
def test_a_pointers_map_is_its_distribution_over_the_points(task):
    x = system(f"data={task} decoder=pointer")
    found, (source, target) = examine(x, POINTS), decoded(x, POINTS)
    chances = x.model.decoder.log_probs(x.model.encoder(source), target)[0].exp()
    assert found["source_tokens"] == [*"12345", "</s>"]
    expected = chances[:, [4, 5, 6, 7, 8, EOS]]
    assert_close(weights_by_path(found)["decoder", 1][0], expected, **PRECISION)


def test_attention_to_the_summary_alone_is_no_map():
    kinds = {each["kind"] for each in examine(system("attention=none"), TEXT)["attention"]}
    assert kinds == {"encoder", "decoder"}


class TorchEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(20, 16)
        layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.stack = nn.TransformerEncoder(layer, 2)

    def forward(self, source):
        states = self.stack(self.words(source), src_key_padding_mask=source == PAD)
        return Memory(states, source == PAD, source)


class Uncached(Decoder):
    """Reads its whole prefix at each step, with torch's attention, a window and a borrowed one."""

    def __init__(self):
        super().__init__()
        self.words, self.layer = nn.Embedding(20, 16), nn.TransformerDecoderLayer(16, 4, 32)
        shape = shape_of(16, 2, 2)
        self.borrowed = Attention(shape, ScaledDot(shape), Positions(shape))

    def loss(self, memory, batch, smoothing):
        raise NotImplementedError

    def start(self, memory):
        return SimpleNamespace(memory=memory, tokens=memory.tokens[:, :0])

    def step(self, tokens, state):
        state.tokens, source = torch.cat([state.tokens, tokens[:, None]], 1), state.memory.states
        states = self.layer(self.words(state.tokens.T), source.transpose(0, 1)).transpose(0, 1)
        self.borrowed(states, None, self.borrowed.read(source, None), None)
        window = min(2, states.size(1))
        show_attention(self, torch.full((1, 1, 1, window), 1 / window), "window")
        show_output(self, "length", torch.arange(states.size(1))[None])
        return F.one_hot(torch.tensor([5 if states.size(1) < 4 else EOS]), 20).float()


def test_a_users_own_attention_is_shown_and_can_be_masked():
    x = system(search=GREEDY)
    x.model.encoder, x.model.decoder = TorchEncoder().eval(), Uncached().eval()
    found = examine(x, TEXT)
    assert [(each["kind"], each["layer"], each["over"]) for each in found["attention"]] == [
        *[("encoder", layer, "source") for layer in (1, 2)],
        ("decoder", 1, "output"),
        *[("cross", layer, "source") for layer in (1, 2)],
        ("window", 1, "output"),
    ]
    assert found["output_values"] == {"length": [0, 1, 2, 3]}
    assert found["attention"][-1]["weights"][0][2:] == [[0, 0.5, 0.5, 0], [0, 0, 0.5, 0.5]]

    [source], first = x.encode([TEXT]), x.model.encoder.stack.layers[0].self_attn
    projected = F.linear(x.model.encoder.words.weight[source], first.in_proj_weight)
    queries, keys, _ = projected.view(-1, 3, 2, 8).permute(1, 2, 0, 3)
    expected = (queries @ keys.mT / 8**0.5).softmax(-1)
    assert_close(torch.tensor(found["attention"][0]["weights"]), expected, **PRECISION)
    sites = find_sites(assemble(x.model, record(x.model, GREEDY, source, LIMIT)))
    assert [site.heads for site in sites] == [2, 2, 4, 4, 2]
    assert torch.backends.mha.get_fastpath_enabled()
    assert not first._forward_hooks


def test_a_search_that_hides_its_choice_is_refused():
    def search(model, source, max_length):
        memory = model.encoder(source).repeat(2)
        model.decoder.fill(memory, torch.tensor([3, 4]))
        return [[5]]

    with pytest.raises(InputError, match="2 candidates and does not say which"):
        examine(system("decoder=nat_length", search=search), TEXT)


def test_weights_that_are_not_finite_are_named():
    x = system()
    x.model.encoder.layers[0].attention.query.bias.data.fill_(torch.nan)
    with pytest.raises(RunError, match="not finite"):
        examine(x, TEXT)


def test_inspection_leaves_the_model_on_its_fused_kernel(fused_weights):
    x = system(model=Subject(config_of(*TOY_MODEL)).model())
    examine(x, TEXT)
    assert not fused_weights
    assert "step" not in vars(x.model.decoder)
    x.model(make_batch(x.encode([TEXT]), x.encode([TEXT])))
    assert len(fused_weights) == 3
