"""The text of a user's YAML file, once it is known to be within bounds."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import webencodings
import yaml

from ablatory.config.ceilings import YAML_BYTES, YAML_DEPTH, YAML_NODES
from ablatory.errors import InputError

BASE_60 = re.compile(r"[1-9]\d*(:[0-5]?\d)+")
"""Unquoted, `12:00:00` is 43200, which Slurm would take for minutes."""


def read_yaml_text(path: Path) -> str:
    with naming(path):
        YAML_BYTES.check(path.stat().st_size, "it is")
        text: str = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
        _check_events(text)
    return text


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Whatever is wrong with the file becomes one line that starts with its name."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}{_unseen_cause(error)}") from None
    except RecursionError:
        raise InputError(f"{path}: it nests too deeply to be read") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def _unseen_cause(error: yaml.MarkedYAMLError) -> str:
    if "'\\t'" in str(error.problem):
        return "; use spaces, as YAML takes no tabs there"
    text = (error.problem_mark and error.problem_mark.buffer) or ""
    if (at := text.find("\N{NO-BREAK SPACE}")) < 0:
        return ""
    line = text.count("\n", 0, at) + 1
    return f"; line {line} has a no-break space, which YAML takes for a letter"


@dataclass
class _Opened:
    """A mapping or a list whose end is still to come."""

    anchor: str | None
    nodes_before: int
    height: int = 1


def _check_events(text: str) -> None:
    """Refuse YAML that is too deep, too large or misread, before any of it is built."""
    anchored: dict[str | None, tuple[int, int]] = {}  # the nodes and height that an alias brings
    opened, nodes = [_Opened(None, 0)], 0
    for event in yaml.parse(text, yaml.SafeLoader):
        line, height = f"line {event.start_mark.line + 1 if event.start_mark else 1}", 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append(_Opened(event.anchor, nodes))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = opened.pop()
            height = closed.height
            anchored[closed.anchor] = nodes - closed.nodes_before, height
        elif isinstance(event, yaml.AliasEvent):
            if any(each.anchor == event.anchor for each in opened):
                raise InputError(f"in {line}, an anchor contains itself")
            brought, height = anchored.get(event.anchor, (1, 0))
            nodes += brought
        elif isinstance(event, yaml.ScalarEvent):
            nodes += 1
            if event.style is None and BASE_60.fullmatch(event.value):
                raise InputError(f"{line}: YAML reads {event.value} as a number; put it in quotes")
        opened[-1].height = max(opened[-1].height, height + 1)
        YAML_DEPTH.check(len(opened) - 1 + height, f"{line} takes it")
        YAML_NODES.check(nodes, f"{line} takes it")
