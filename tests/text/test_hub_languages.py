import pytest

from ablatory import InputError
from ablatory.text.hub_languages import _choose

NLLB = ["ace_Arab", "arb_Arab", "eng_Latn", "nob_Latn", "srp_Cyrl", "zho_Hans", "zho_Hant"]
MBART = ["de_DE", "en_XX", "zh_CN"]


@pytest.mark.parametrize(
    ("name", "codes", "code"),
    [
        ("sr", NLLB, "srp_Cyrl"),
        ("ar", NLLB, "arb_Arab"),
        ("no", NLLB, "nob_Latn"),
        ("zh-TW", NLLB, "zho_Hant"),
        ("en-GB", NLLB, "eng_Latn"),
        ("zh_Hans", MBART, "zh_CN"),
        ("deu_Latn", MBART, "de_DE"),
    ],
)
def test_a_language_gets_its_code(name, codes, code):
    assert _choose("tgt_lang", None, [name], codes) == code


@pytest.mark.parametrize(("name", "codes"), [("sr-Latn", NLLB), ("zh-TW", MBART)])
@pytest.mark.parametrize("is_typed", [False, True])
def test_another_script_is_refused(name, codes, is_typed):
    with pytest.raises(InputError, match="tgt_lang"):
        _choose("tgt_lang", name if is_typed else None, [name], codes)
