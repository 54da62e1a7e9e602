# /// script
# dependencies = ["huggingface-hub", "numpy", "onnxruntime", "safetensors", "tokenizers<0.23"]
# ///
"""Rebuilds milterd_training/lexicon.npz, which gives each common English word a small vector.

The source is all-MiniLM-L6-v2 (Sentence-Transformers, Apache-2.0). Running that network costs a
hundred times what we may spend on a message, so we keep only what it makes of each word alone.
"""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from safetensors.numpy import load_file
from tokenizers import Tokenizer

SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_EXPORT = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 64
STEPS = 48
"""The length of a stored vector, in whole steps. More would only make the files larger."""


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def centred(vectors):
    return unit(unit(vectors) - unit(vectors).mean(axis=0))


def as_sentences(network, ids):
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return network.run(None, inputs)[0].mean(axis=1)


def main():
    vocabulary = Tokenizer.from_file(hf_hub_download(SOURCE, "tokenizer.json")).get_vocab()
    words = sorted(word for word in vocabulary if word.isascii() and word.isalpha())
    ids = np.array([[vocabulary[token] for token in ("[CLS]", word, "[SEP]")] for word in words])

    network = InferenceSession(hf_hub_download(ONNX_EXPORT, "onnx/model.onnx"))
    outputs = np.vstack([as_sentences(network, batch) for batch in np.array_split(ids, 100)])
    weights = load_file(hf_hub_download(SOURCE, "model.safetensors"))
    inputs = weights["embeddings.word_embeddings.weight"][ids[:, 1]]

    both = centred(np.hstack([centred(outputs), centred(inputs)]))
    _, axes = np.linalg.eigh(both.T @ both)
    # Mail ranks better without the strongest axis.
    vectors = unit(both @ axes[:, -DIMENSIONS - 1 : -1])
    np.savez_compressed(
        Path(__file__).parent / "milterd_training" / "lexicon.npz",
        words=np.array(words, "S"),
        vectors=np.rint(vectors * STEPS).astype(np.int8),
    )


if __name__ == "__main__":
    main()
