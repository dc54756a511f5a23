import shutil
from functools import partial

import ctranslate2
import numpy as np

from tests import needs
from tracejudge.judges.local import LocalSettings
from tracejudge.judges.local.encoder import Encoder
from tracejudge.judges.local.weights import converted


def test_a_converted_mpnet_embeds_as_transformers_does(tmp_path, monkeypatch):
    needs.module("transformers", "semif")
    import torch
    from tokenizers import Tokenizer
    from transformers import MPNetConfig, MPNetModel

    torch.manual_seed(0)
    config = MPNetConfig(
        hidden_size=64,
        intermediate_size=64,
        num_attention_heads=4,
        num_hidden_layers=2,
        initializer_range=0.1,
    )
    model = MPNetModel(config).eval()
    torch.nn.init.normal_(model.encoder.relative_attention_bias.weight, std=3)
    model.save_pretrained(tmp_path / "mpnet")
    lender = converted("sentence-transformers/all-MiniLM-L6-v2", LocalSettings().cache_dir, "bert")
    copied = shutil.copy(lender / "tokenizer.json", tmp_path / "mpnet")
    tokenizer = Tokenizer.from_file(str(copied))
    tokenizer.no_padding()
    texts = ["Where is it?", "The shop charged me twice for one lamp. " * 5]

    # int8 arithmetic is too rough on random weights to show a small fault in the conversion.
    monkeypatch.setattr(
        ctranslate2, "Encoder", partial(ctranslate2.Encoder, compute_type="float32")
    )
    vectors = Encoder(str(tmp_path / "mpnet"), LocalSettings(cache_dir=tmp_path)).embed(texts)

    for text, vector in zip(texts, vectors, strict=True):
        states = model(torch.tensor([tokenizer.encode(text).ids])).last_hidden_state
        expected = states[0].mean(dim=0).detach().numpy()
        assert vector @ expected / np.linalg.norm(expected) > 0.999
