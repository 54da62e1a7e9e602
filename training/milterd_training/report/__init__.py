"""One self-contained HTML page that explains an evaluation to a reader who is no statistician."""

from milterd_training.report.page import render

__all__ = ["render"]
