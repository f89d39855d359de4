"""`inspect`: what a model does with a sentence, and what its heads are worth."""

from pathlib import Path

from ablatory.config.overrides import parse_override
from ablatory.engine.store import Store
from ablatory.errors import InputError
from ablatory.files import Json, Paths, digest, listed
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
from ablatory.recipes.seq2seq.inspection.pages import write_heads, write_sentence
from ablatory.recipes.seq2seq.loading import LoadedRun
from ablatory.recipes.seq2seq.stored import find_trained
from ablatory.reports.folder import ReportFolder
from ablatory.text.points.lines import parse_numbers, parse_points
from ablatory.text.settings import POINT_TASKS

FORMAT = 1


def inspect(
    run: str | Path,
    *overrides: str,
    text: str | None = None,
    line: int | None = None,
    heads: bool = False,
    sentences: int | None = None,
    name: str | None = None,
    config_dir: Paths = (),
) -> Json:
    """Write a page for your own `text`, or for a `line` of the test set, by default the first.

    `heads` ranks and prunes the attention heads, on at most `sentences` of each split.
    """
    _check_request(overrides, text, line, heads, sentences)
    stored, composer = find_trained(run, Store()), Seq2SeqComposer(listed(config_dir))
    if stored.config.pretrained:
        raise InputError(
            f"run {stored.id} is of a pretrained model, which `inspect` cannot look into"
        )
    if stored.config.own_model.is_decoder_only:
        raise InputError(f"run {stored.id} has no encoder, and `inspect` shows two stacks apart")
    parsed = list(map(parse_override, overrides))
    loaded = LoadedRun.with_overrides(stored, parsed, composer)
    stored.trained()  # says so if it has no weights
    if (heads or text is None) and stored.status != "done":
        raise InputError(f"run {stored.id} is not scored yet, so only --text can be inspected")
    if loaded.config.search.is_compiled:
        raise InputError("`inspect` cannot look into CTranslate2; add search=greedy or search=beam")
    search, own = (x.search.described() for x in (loaded.config, stored.config))
    suffix = "" if search == own else f"-{digest(search)[:6]}"
    folder = ReportFolder.named(name or f"inspect-{stored.id[:9]}{suffix}").path
    result: Json = {
        "format": FORMAT,
        "run": stored.id,
        "command": stored.command,
        "overrides": [str(each) for each in parsed if each.group == "search"],
        "report": str(folder),
        "sentence": None,
        "heads": None,
    }

    if text is not None or line is not None or not heads:
        line = 1 if text is None and line is None else line
        result["sentence"] = _sentence(loaded, text, line)
        stem = f"line-{line}" if line else f"text-{digest(text)[:8]}"
        result["sentence"]["page"] = str(write_sentence(result, folder, stem))
    if heads:
        loaded.use_threads()
        from ablatory.recipes.seq2seq.inspection.ablation import ablate

        stem = f"heads-{sentences}" if sentences else "heads"
        result["heads"] = ablate(loaded, sentences, work=folder / f".{stem}")
        result["heads"]["page"] = str(write_heads(result, folder, stem))
    return result


def _check_request(
    overrides: tuple[str, ...], text: str | None, line: int | None, heads: bool, most: int | None
) -> None:
    if stray := next((word for word in overrides if "=" not in word), None):
        raise InputError(f"'{stray}' is not an override; give a sentence in quotes, after --text")
    if text is not None and line is not None:
        raise InputError("give --text or --line, not both")
    if text is not None and not (isinstance(text, str) and text.strip()):
        raise InputError("--text should be one sentence, and not an empty one")
    if text is not None and text.encode(errors="replace").decode() != text:
        raise InputError("--text is not valid UTF-8")
    if most is not None and not heads:
        raise InputError("--sentences limits the sentences of --heads, which was not asked for")
    if most is not None and most < 2:
        raise InputError(f"--sentences {most} is too few: an interval needs at least 2")


def _sentence(loaded: LoadedRun, text: str | None, line: int | None) -> Json:
    data, reference = loaded.config.data, None
    if text is None:
        text, reference = _test_line(loaded, line or 0)
    elif data.task in POINT_TASKS:
        text, reference = _own_points(text, data.max_length)
    loaded.use_threads()
    from ablatory.recipes.seq2seq.inspection.sentence import examine

    found, warnings = examine(loaded.translator, text), []
    if loaded.translator.count_too_long([text]):
        warnings.append(f"The input was cut to the run's data.max_length={data.max_length} tokens.")
    if unknown := found["source_tokens"].count("<unk>"):
        warnings.append(f"The vocabulary lacks {unknown} of the input's tokens, shown as <unk>.")
    if not found["attention"]:
        warnings.append("This model shows no attention.")
    return {
        "line": line,
        "task": data.task,
        "languages": [data.source, data.target],
        "reference": reference,
        "points": parse_points(text).tolist() if data.task in POINT_TASKS else None,
        **found,
        "warnings": warnings,
    }


def _test_line(loaded: LoadedRun, line: int) -> tuple[str, str | None]:
    sources, references = loaded.test_set
    if not 1 <= line <= len(sources):
        raise InputError(f"--line {line} is not in the test set, which has 1 to {len(sources)}")
    if not sources[line - 1].strip():
        raise InputError(f"line {line} of the test set is empty; choose another with --line")
    return sources[line - 1], references[0][line - 1]


def _own_points(text: str, most: int) -> tuple[str, str | None]:
    """`x1 y1 x2 y2 …`, and perhaps `output` and the right answer."""
    source, _, answer = (part.strip() for part in text.partition("output"))
    try:
        count = len(parse_points(source))
    except InputError as error:
        raise InputError(f"--text should be points, `x1 y1 x2 y2 …`: {error}") from None
    if count < 3:
        raise InputError(f"--text should be three or more points, and has {count}")
    if count > most:
        raise InputError(f"--text has {count} points, more than the run's data.max_length={most}")
    if parse_numbers(answer, count) is None:
        raise InputError(f"--text: the answer after `output` must be numbers from 1 to {count}")
    return source, answer or None
