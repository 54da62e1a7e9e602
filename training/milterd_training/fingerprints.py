"""Lets a model say whether it learnt from a message, without naming any message or label.

A fingerprint is four bytes of a hash that is salted for each model. Only someone who holds a
message's exact bytes can test for it, and two models' fingerprints cannot be compared.
"""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from milterd.scoring.model_file import ModelFile
from milterd_training.corpus import Corpus, Example
from milterd_training.table import Flags


def fingerprints(corpus: Corpus) -> bytes:
    return np.unique(_hashed(corpus.examples, corpus.sha256())).tobytes()


def learnt_by(model: ModelFile, corpus: Corpus) -> Flags:
    """A chance match, which is rare, only keeps one more thread out of a comparison."""
    known = np.frombuffer(model.fingerprints, "<u4", len(model.fingerprints) // 4)
    return np.isin(_hashed(corpus.examples, model.training.corpus_sha256), known)


def _hashed(examples: Iterable[Example], salt: str) -> NDArray[np.uint32]:
    digests = (blake2b(f"{salt} {e.sha256}".encode(), digest_size=4).digest() for e in examples)
    return np.frombuffer(b"".join(digests), "<u4")
