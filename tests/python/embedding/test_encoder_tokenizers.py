"""WordPiece and Unigram with real vocabularies, against Hugging Face's ids."""

import pytest
import transformers
from encoder_models import MINILM, TEXTS, XLM_ROBERTA, published
from text_support import mixed_texts, probe

ODD_TEXTS = [
    "x" * 100 + " " + "x" * 101 + " y",
    "a▁b ▁ ▁▁c d▁",
    " leading  and trailing ",
    "one [SEP] two</s>three <mask> [MASK]",
    "ｆｕｌｌ　ｗｉｄｔｈ ㍿ ﷺ ḍ̇ e\u0301\u0301\u0301 \ue000\ufffd\U0001fae8",
]


@pytest.mark.parametrize("source", ["encoders", "converted_encoders"])
@pytest.mark.parametrize(("name", "origin"), [(MINILM, MINILM), ("xlm-roberta", XLM_ROBERTA)])
def test_ids_are_those_of_transformers(trivet, request, source, name, origin):
    texts = [*TEXTS, *ODD_TEXTS, *mixed_texts(1, 1000)]
    if (source, origin) == ("converted_encoders", XLM_ROBERTA):
        # The converter loses that token.
        texts = [text.replace("<mask>", "") for text in texts]
    theirs = transformers.AutoTokenizer.from_pretrained(published(origin, weights=False))(texts).input_ids
    requests = [{"text": text, "parse_special": True} for text in texts]
    answers = probe(trivet, requests, request.getfixturevalue(source)[name])
    for text, answer, ids in zip(texts, answers, theirs, strict=True):
        assert answer["ids"] == ids, ascii(text)
