import pytest
import torch
from builders import TOY_MODEL, config_of, small_model
from torch.testing import assert_close

from ablatory.models.batching import make_batch
from ablatory.models.sequential.base import shifted
from ablatory.recipes.seq2seq.contract.subject import Subject
from ablatory.search import translate
from ablatory.text.symbols import RESERVED

BATCH = make_batch([[5, 9, 5, 3]], [[5, 6, 7, 3]])


def predicted(model):
    state = model.decoder.start(model.encoder(BATCH.source))
    return model.decoder.predict(shifted(BATCH.target), state)


def test_the_gate_mixes_the_vocabulary_with_the_mass_of_every_place_of_a_word():
    model = small_model("decoder=pointer_generator")
    found = predicted(model)
    chances = model.decoder.log_probs(model.encoder(BATCH.source), BATCH.target)[0].exp()
    generated = found.generating * model.decoder.body.words.logits(found.states).softmax(-1)
    copied = (1 - found.generating) * found.attention
    assert_close(chances[:, 5], generated[:, 5] + copied[:, 0] + copied[:, 2])
    assert_close(chances[:, 6], generated[:, 6])
    assert_close(chances.sum(1), torch.ones(4))


def test_coverage_counts_earlier_steps_and_joins_the_loss_late():
    model = small_model("decoder=pointer_generator", "decoder.coverage=true")
    attention = predicted(model).attention
    overlap = sum(attention[t].minimum(attention[:t].sum(0)).sum() for t in range(4)) / 4
    early, late = (model.train()(BATCH._replace(progress=share)) for share in (0.5, 0.9))
    assert_close(late["loss"] - early["loss"], overlap)
    assert_close(model.eval()(BATCH)["loss"], early["loss"])


@pytest.mark.slow
@pytest.mark.parametrize("decoder", ["at", "lstm", "cnn"])
def test_without_attention_a_decoder_sees_the_summary_alone(decoder):
    for attention, sees_more in (("none", False), ("dot", True)):
        model = small_model(f"decoder={decoder}", f"attention={attention}")
        memory = model.encoder(BATCH.source)
        memory = memory._replace(summary=memory.summarised())
        other = memory._replace(states=torch.randn_like(memory.states))
        losses = [model.decoder.loss(each, BATCH, 0.0)["loss"] for each in (memory, other)]
        assert (losses[0] != losses[1]) == sees_more


@pytest.mark.parametrize("search", ["greedy", "beam"])
def test_an_untrained_pointer_writes_whole_tours_of_any_size(search):
    subject = Subject(config_of(*TOY_MODEL, "data=tsp", "decoder=pointer", f"search={search}"))
    sources, _ = subject.examples((0, 0), (9, 0), (27, 0))
    tours = translate(subject.model(), subject.config.search.build(), sources, 50)
    for source, tour in zip(sources, tours, strict=True):
        assert sorted(tour[:-1]) == list(range(RESERVED, RESERVED + len(source) - 1))
        assert tour[0] == tour[-1]
    assert len(translate(subject.model(), subject.config.search.build(), sources[2:], 4)[0]) == 4
