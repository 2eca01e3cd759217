"""A pretrained sentence model on onnxruntime, from Hugging Face or a folder."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from streamal.errors import SettingsError
from streamal.records import Floats, Ints
from streamal.views.pieces import by_count

MAX_TOKENS = 128  # time grows with the length, and sentence models are trained on short texts
MAX_CHARACTERS = 16 * MAX_TOKENS
CACHED_TEXTS = 16_384  # the scorer, the pool and the learner all meet the same events
WORDS_PER_RUN = 256
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class Embedder:
    """Turns texts into vectors of length 1: the mean of the model's token vectors."""

    def __init__(self, tokenizer_file: Path, weights_file: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more cores are used by more replicas
        self._session = onnxruntime.InferenceSession(weights_file, options)
        self._inputs = {each.name for each in self._session.get_inputs()}
        self._cached = lru_cache(CACHED_TEXTS)(self.embed_one)
        self.dimensions = len(self.embed_one(""))

    def embed(self, texts: Sequence[str]) -> Floats:
        """One row for each text."""
        rows = [self._cached(text[:MAX_CHARACTERS]) for text in texts]
        return np.array(rows, np.float32).reshape(len(texts), self.dimensions)

    def embed_one(self, text: str) -> Floats:
        """Alone, as a quantised model scales a batch as a whole: its texts sway each other."""
        vector: Floats = self._run(np.array([self._tokenizer.encode(text).ids]))[0]
        return vector

    def embed_words(self, words: Sequence[str]) -> Floats:
        """Like `embed` for a vocabulary: in batches, and with no cache."""
        ids = [self._tokenizer.encode(word[:MAX_CHARACTERS]).ids for word in words]
        by_length = defaultdict(list)
        for row, tokens in enumerate(ids):
            by_length[len(tokens)].append(row)
        vectors = np.empty((len(words), self.dimensions), np.float32)
        for rows in by_length.values():
            for batch in (rows[piece] for piece in by_count(len(rows), WORDS_PER_RUN)):
                vectors[batch] = self._run(np.array([ids[row] for row in batch]))
        return vectors

    def _run(self, ids: Ints) -> Floats:
        feed = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        output = self._session.run(None, {k: v for k, v in feed.items() if k in self._inputs})[0]
        pooled = output.mean(axis=1) if output.ndim == 3 else output
        unit: Floats = pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)
        return unit


@cache
def load_embedder(name: str) -> Embedder:
    """The model in the folder `name`, or else the one of that name on Hugging Face."""
    try:
        return Embedder(_find(name, ("tokenizer.json",)), _find(name, WEIGHTS))
    except ImportError as error:
        raise SettingsError(
            f"text_model needs the extra `text` ({error.name} is missing): "
            'in streamal\'s folder, run pip install ".[text]"'
        ) from None
    except SettingsError:
        raise
    except Exception as error:  # the hub, onnxruntime and tokenizers share no base class
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise SettingsError(f"text_model: cannot load {name!r}: {cause:.200}") from None


def _find(name: str, choices: Sequence[str]) -> Path:
    folder = Path(name).expanduser()
    if folder.is_dir():
        found = next((folder / file for file in choices if (folder / file).is_file()), None)
    elif folder.is_absolute() or name.startswith("."):
        raise SettingsError(f"text_model: there is no folder {name!r}")
    else:
        found = _download(name, choices)
    if found is None:
        raise SettingsError(f"text_model: {name!r} has no {' or '.join(choices)}")
    return found


def _download(name: str, choices: Sequence[str]) -> Path | None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for file in choices:
        # A cached copy is never refreshed: stored models depend on these very weights.
        if isinstance(cached := try_to_load_from_cache(name, file), str):
            return Path(cached)
        try:
            return Path(hf_hub_download(name, file))
        except RemoteEntryNotFoundError:
            continue
    return None
