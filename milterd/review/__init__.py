"""Reading, labelling, validating and producing the mail of one case. See docs/review.md."""

from milterd.review.labels import trainable

__all__ = ["trainable"]
