"""What training minimises: the decoder's own loss, or that with a teacher's help."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ablatory.errors import InputError
from ablatory.models.parallel.fertility import FertilityDecoder, within
from ablatory.models.protocols import Batch, Loss, Memory, Rescoring
from ablatory.models.seq2seq import Seq2Seq
from ablatory.models.sequential.base import SequentialDecoder
from ablatory.nn.loss import output_paired_loss
from ablatory.text.symbols import PAD

Objective = Callable[[Seq2Seq, Batch, float], Loss]
"""Computes the loss from a model, a batch and the label smoothing."""


def own_loss(model: Seq2Seq, batch: Batch, smoothing: float) -> Loss:
    return model(batch, smoothing)


@dataclass(frozen=True)
class RDrop:
    """Liang et al. 2021: two passes under different dropout masks should predict alike.

    The loss is their mean loss, plus `weight` times the mean of their two KL divergences.
    """

    weight: float

    def __call__(self, model: Seq2Seq, batch: Batch, smoothing: float) -> Loss:
        decoder = model.decoder
        if not isinstance(decoder, SequentialDecoder) or decoder.has_own_loss:
            name = type(decoder).__name__
            raise InputError(f"optim.rdrop would pass over {name}'s own `loss`; set it to 0")
        memory, target = model.encoder(batch.source.repeat(2, 1)), batch.target.repeat(2, 1)
        wanted = batch.target.flatten()[batch.real]

        def real(values: Tensor) -> Tensor:
            """(2 * batch, length, size) -> (2, tokens, size)"""
            return values.reshape(2, batch.target.numel(), -1).index_select(1, batch.real)

        if decoder.predicts_by_words:
            states = real(decoder(memory, target)).transpose(0, 1)
            sums = output_paired_loss(states, decoder.words.weight, wanted, smoothing, self.weight)
            loss, divergence = (each / (2 * len(wanted)) for each in sums)
        else:
            first, second = passes = real(decoder.log_probs(memory, target))
            picked = passes.gather(2, wanted.expand(2, -1)[..., None])
            divergence = ((first.exp() - second.exp()) * (first - second)).sum(-1).mean() / 2
            loss = self.weight * divergence - torch.lerp(picked.mean(), passes.mean(), smoothing)
        return {"loss": loss, "token": loss - self.weight * divergence, "divergence": divergence}


@dataclass(frozen=True)
class WordLevel:
    """The decoder also imitates the teacher's distribution at each position of the target."""

    teacher: Seq2Seq
    weight: float

    def __call__(self, model: Seq2Seq, batch: Batch, smoothing: float) -> Loss:
        with torch.no_grad():
            memory = self.teacher.encoder(batch.source)
            log_probs = self.teacher.decoder_as(Rescoring).log_probs(memory, batch.target)
        chances = log_probs.flatten(0, 1)[batch.real].exp()
        return model(batch._replace(teacher=chances, teacher_weight=self.weight), smoothing)


@dataclass(frozen=True)
class FineTuning:
    """Gu et al. 2018: weight * (REINFORCE + backpropagated term) + (1 - weight) * the usual loss.

    Both new terms lower the teacher's surprise at the student's own output.
    """

    teacher: Seq2Seq
    weight: float
    limit: int

    def __call__(self, model: Seq2Seq, batch: Batch, smoothing: float) -> Loss:
        decoder, memory = model.decoder_as(FertilityDecoder), model.encoder(batch.source)
        usual = decoder.loss(memory, batch, smoothing)
        assert batch.fertilities is not None
        with torch.no_grad():
            teachers_memory = self.teacher.encoder(batch.source)
        aligned = self.surprise(decoder, memory, teachers_memory, batch.fertilities).mean()

        log_probs = decoder.fertility_log_probs(memory)
        with torch.no_grad():
            sampled = torch.distributions.Categorical(
                logits=log_probs, validate_args=False
            ).sample()
            plans = within(sampled, memory, self.limit), decoder.mean_plan(memory, self.limit)
            drawn, baseline = (self.surprise(decoder, memory, teachers_memory, x) for x in plans)
        chance = (
            log_probs.gather(2, sampled[..., None])[..., 0].masked_fill(memory.padding, 0).sum(1)
        )
        # Its value is the mean excess surprise, and its gradient is REINFORCE's estimate.
        excess = ((drawn - baseline) * (chance - chance.detach()).exp()).mean()
        loss = torch.lerp(usual["loss"], excess + aligned, self.weight)
        return usual | {"loss": loss, "surprise": aligned, "excess_surprise": excess}

    def surprise(
        self, decoder: FertilityDecoder, memory: Memory, teachers_memory: Memory, plan: Tensor
    ) -> Tensor:
        """(rows,): per token, the student's expectation of -log p_teacher, after its own argmax."""
        draft = decoder.fill(memory, plan)
        with torch.no_grad():
            output = draft.logits.argmax(-1).masked_fill(draft.padding, PAD)
            log_probs = self.teacher.decoder_as(Rescoring).log_probs(teachers_memory, output)
        by_slot = -(draft.logits.float().softmax(-1) * log_probs).sum(-1)
        return by_slot.masked_fill(draft.padding, 0).sum(1) / plan.sum(1)
