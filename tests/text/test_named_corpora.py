import gzip
import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from builders import config_of, write_lines

from ablatory import InputError
from ablatory.text import demo, multi30k
from ablatory.text.corpus import open_corpus


class Host(SimpleHTTPRequestHandler):
    """Like some real ones, it refuses urllib's own name."""

    def do_GET(self):
        if self.headers["User-Agent"].startswith("Python-urllib"):
            return self.send_error(403)
        return super().do_GET()


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A stand-in for Multi30k's home, on loopback."""
    folder = tmp_path / "upstream"
    (folder / "raw").mkdir(parents=True)
    checksums = []
    for stem in multi30k.STEMS.values():
        for language in ("cs", "fr"):
            name, content = (
                f"raw/{stem}.{language}.gz",
                gzip.compress(f"{stem} {language}".encode()),
            )
            (folder / name).write_bytes(content)
            checksums.append(f"{hashlib.sha256(content).hexdigest()}  {name}")
    handler = partial(Host, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(multi30k, "URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(multi30k, "CHECKSUMS", Path(write_lines(tmp_path / "sums", checksums)))
        yield folder
        server.shutdown()


def czech_to_french():
    return open_corpus(config_of("data=multi30k", "data.source=cs", "data.target=fr").data)


def test_it_is_downloaded_once(upstream):
    assert list(czech_to_french().valid) == [("val cs", "val fr")]
    (upstream / "raw").rename(upstream / "gone")
    assert list(czech_to_french().train) == [("train cs", "train fr")]


def test_a_changed_download_is_refused_and_not_kept(upstream):
    (upstream / "raw/train.cs.gz").write_bytes(b"other")
    with pytest.raises(InputError, match="checksum"):
        czech_to_french()
    assert not list(Path("corpora/multi30k/raw").iterdir())


def test_a_failed_download_names_the_way_out(upstream):
    (upstream / "raw/train.cs.gz").unlink()
    with pytest.raises(InputError, match=r"404.*ABLATORY_DATA"):
        czech_to_french()


def test_a_changed_local_copy_is_refused(upstream):
    write_lines("corpora/multi30k/raw/train.cs.gz", ["other"])
    with pytest.raises(InputError, match="not the published file"):
        czech_to_french()


def test_every_language_has_its_checksums():
    assert len(multi30k.CHECKSUMS.read_text().splitlines()) == 2 * 3 * len(multi30k.LANGUAGES)


@pytest.mark.parametrize("tokenized", [False, True])
def test_multi30k_has_its_published_size(real_data, tokenized):
    real_data("multi30k")
    corpus = open_corpus(config_of("data=multi30k", f"data.tokenized={tokenized}").data)
    splits = corpus.train, corpus.valid, corpus.test
    assert [each.content.pairs for each in splits] == [29_000, 1014, 1000]
    assert (sum(len(target.split()) for _, target in corpus.test) == 12_103) == tokenized


def test_the_demo_holds_out_the_same_unseen_sentences_at_any_size():
    small, large = demo.generate(200), demo.generate(1000)
    assert small["test"] == large["test"]
    sources = [source for split in large.values() for source, _ in split]
    assert len(set(sources)) == len(sources) == 1800


def test_the_demo_has_sentences_that_shrink_and_that_grow():
    changes = {len(t.split()) - len(s.split()) for s, t in demo.generate(1000)["train"]}
    assert min(changes) < 0 < max(changes)
