"""The steps that every message takes, whichever door it came in by."""

from milterd.pipeline.assessment import Assessor
from milterd.pipeline.steps import Message, Pipeline

__all__ = ["Assessor", "Message", "Pipeline"]
