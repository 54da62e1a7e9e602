"""Seeded mail on two topics, for training."""

import random
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import product

from milterd.sources.origin import Content, Origin

_WORDS = ["".join(parts) + "x" for parts in product("bdgklmnprt", "aeiou", "bdgklmnprt", "aou")]
COMMON, TOPICS = _WORDS[:1000], {True: _WORDS[1000:1040], False: _WORDS[1040:1080]}


def on_topic(label, number, subject=None):
    draw = random.Random(f"{label} {number}")
    words = draw.choices(COMMON, k=draw.randint(20, 60)) + draw.choices(TOPICS[label], k=8)
    date = format_datetime(datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=number))
    return (
        f"From: {draw.choice(COMMON[:9])}@example.test\nTo: b@example.test\nDate: {date}\n"
        f"Subject: {subject or ' '.join(draw.sample(COMMON, 3))}\n"
        f"Message-ID: <{draw.getrandbits(60)}@example.test>\n\n{' '.join(words)}\n"
    ).encode()


def two_topics(each, first=0):
    return [
        (on_topic(label, n), label) for n in range(first, first + each) for label in (True, False)
    ]


def as_found(labelled):
    return [
        (Origin(f"{number}.eml", f"{number}.eml", None).found(Content([raw])), label)
        for number, (raw, label) in enumerate(labelled)
    ]
