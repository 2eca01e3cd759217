import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from streamal.errors import SettingsError
from streamal.views.pretrained import load_embedder

MODEL = "Xenova/all-MiniLM-L6-v2"


def test_texts_of_like_meaning_are_close_and_do_not_sway_each_other():
    embedder = load_embedder(MODEL)
    texts = ["The dress is too small", "This gown is tight", "Wheat prices rose", "", "x " * 9000]
    vectors = embedder.embed(texts)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2
    assert (embedder.embed_one(texts[1]) == vectors[1]).all()
    assert embedder.embed([]).shape == (0, 384)


def test_words_keep_their_order():
    embedder, words = load_embedder(MODEL), ["wheat", "antidisestablishment", "dress"]
    likeness = embedder.embed_words(words) @ embedder.embed(words).T
    assert likeness.argmax(axis=1).tolist() == [0, 1, 2]


def test_a_folder_serves_and_a_bad_one_is_explained(tmp_path):
    with pytest.raises(SettingsError, match="there is no folder"):
        load_embedder(str(tmp_path / "absent"))
    with pytest.raises(SettingsError, match=r"has no tokenizer\.json"):
        load_embedder(str(tmp_path))
    (tmp_path / "tokenizer.json").symlink_to(hf_hub_download(MODEL, "tokenizer.json"))
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(SettingsError, match="cannot load"):
        load_embedder(str(tmp_path))
    (tmp_path / "model_quantized.onnx").symlink_to(
        hf_hub_download(MODEL, "onnx/model_quantized.onnx")
    )
    assert (load_embedder(str(tmp_path)).embed(["a"]) == load_embedder(MODEL).embed(["a"])).all()
