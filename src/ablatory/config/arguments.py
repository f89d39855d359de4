"""The arguments of each packaged class, so that they can be checked without torch."""

from typing import Annotated, Literal

from pydantic import Field

from ablatory.config.settings import Count, Natural, NonNegative, Positive, Settings, Share


class Waves(Settings):
    base: Positive


class Table(Settings):
    max_length: Count


class Reach(Settings):
    max_distance: Natural


class Buckets(Reach):
    buckets: Annotated[Count, Field(ge=4)]


class Gain(Settings):
    gain: Positive


class Recurrent(Settings):
    cell: Literal["rnn", "lstm", "gru"]


class RecurrentEncoder(Recurrent):
    bidirectional: bool
    self_attention: bool


class RecurrentDecoder(Recurrent):
    summary: Literal["first", "every"]
    context: Literal["add", "concat"]
    input_feeding: bool


class Kernel(Settings):
    kernel: Count


class Bag(Table):
    pooling: Literal["mean", "concat"]


class Pointing(Settings):
    body: Literal["transformer", "rnn", "lstm", "gru", "cnn"]


class Pointer(Pointing):
    glimpse: bool
    task: str


class PointerGenerator(Pointing):
    coverage: bool
    coverage_weight: NonNegative
    coverage_from: Share


class Rouge(Settings):
    kind: Literal["rouge1", "rouge2", "rougeL", "rougeLsum"]
    stem: bool


class Greedy(Settings):
    max_ratio: NonNegative
    max_extra: Natural


class Beam(Greedy):
    beam_size: Count
    length_penalty: NonNegative


class SinglePass(Settings):
    glancing: bool
    glancing_ratio: Annotated[list[Share], Field(min_length=2, max_length=2)]


class Copying(SinglePass):
    mask_diagonal: bool
    positional_attention: bool


class Fertility(Copying):
    max_fertility: Count
    fertility_weight: NonNegative


class LengthPrediction(Settings):
    max_offset: Count
    length_weight: NonNegative


class Length(Copying, LengthPrediction):
    pass


class End(Copying):
    slots_ratio: NonNegative
    slots_extra: Natural
    max_slots: Count


class Ctc(SinglePass):
    upsample: Count


class Dedup(Settings):
    dedup: bool


class Argmax(Dedup):
    blank_penalty: float


class Sampling(Dedup):
    samples: Count


class MaskPredict(Sampling):
    iterations: Count


class Bleu(Settings):
    tokenize: str | None


class Chrf(Settings):
    word_order: Natural = 0


class Moses(Settings):
    language: str | int | None


BUILT_IN: dict[str, type[Settings]] = {
    "ablatory.nn.Positions": Settings,
    "ablatory.nn.Sinusoidal": Waves,
    "ablatory.nn.Learned": Table,
    "ablatory.nn.Rotary": Waves,
    "ablatory.nn.Complex": Waves,
    "ablatory.nn.Relative": Reach,
    "ablatory.nn.T5": Buckets,
    "ablatory.nn.Alibi": Settings,
    "ablatory.nn.ScaledDot": Settings,
    "ablatory.nn.Dot": Settings,
    "ablatory.nn.Cosine": Gain,
    "ablatory.nn.General": Settings,
    "ablatory.nn.Additive": Settings,
    "ablatory.nn.SummaryOnly": Settings,
    "ablatory.models.RecurrentEncoder": RecurrentEncoder,
    "ablatory.models.ConvolutionalEncoder": Kernel,
    "ablatory.models.BagEncoder": Bag,
    "ablatory.models.RecurrentDecoder": RecurrentDecoder,
    "ablatory.models.ConvolutionalDecoder": Kernel,
    "ablatory.models.TransformerEncoder": Settings,
    "ablatory.models.AutoregressiveDecoder": Settings,
    "ablatory.models.PointerDecoder": Pointer,
    "ablatory.models.PointerGenerator": PointerGenerator,
    "ablatory.models.FertilityDecoder": Fertility,
    "ablatory.models.LengthDecoder": Length,
    "ablatory.models.EndDecoder": End,
    "ablatory.models.CtcDecoder": Ctc,
    "ablatory.models.MaskedDecoder": LengthPrediction,
    "ablatory.search.Argmax": Argmax,
    "ablatory.search.Average": Dedup,
    "ablatory.search.LengthBeam": Sampling,
    "ablatory.search.NoisyParallel": Sampling,
    "ablatory.search.MaskPredict": MaskPredict,
    "ablatory.search.Greedy": Greedy,
    "ablatory.search.Beam": Beam,
    "ablatory.metrics.Bleu": Bleu,
    "ablatory.metrics.Chrf": Chrf,
    "ablatory.metrics.TokenisedBleu": Moses,
    "ablatory.metrics.CompoundBleu": Moses,
    "ablatory.metrics.DetokenisedBleu": Moses,
    "ablatory.metrics.Ter": Settings,
    "ablatory.metrics.Rouge": Rouge,
    "ablatory.metrics.Accuracy": Settings,
    "ablatory.metrics.Coverage": Settings,
    "ablatory.metrics.Validity": Settings,
    "ablatory.metrics.TourLength": Settings,
    "ablatory.metrics.TourGap": Settings,
}
