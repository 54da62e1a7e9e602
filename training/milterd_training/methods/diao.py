"""Diao, Lu and Wu (2000): naive Bayes and a decision tree on header, text and handcrafted features.

All three kinds are terms of one table, told apart by prefix, so an ablation only picks columns.
"""

import re
from collections import Counter
from functools import partial

import numpy as np
from sklearn.naive_bayes import MultinomialNB
from sklearn.tree import DecisionTreeClassifier

from milterd.mail import Mail
from milterd.scoring.rows import Integers
from milterd_training.methods.method import Method, classifier
from milterd_training.methods.terms import ContentWords, by_mutual_information
from milterd_training.table import Flags, Table

ALPHA = 0.99
"""Mail is set aside only if the probability that it does not matter is above this."""
TREE_WORDS = 20

ABLATIONS = {
    "h": {"header"},
    "t": {"text"},
    "ht": {"header", "text"},
    "hh": {"header", "handcrafted"},
    "th": {"text", "handcrafted"},
    "hth": {"header", "text", "handcrafted"},
}

_STEMS = ContentWords("stem")
_DULL_SUBJECT = re.compile(
    r"\b(?:ad|adv|cash|deals?|digest|discount|free|money|newsletter|offer|sale|save|win)\b", re.I
)


def features(mail: Mail) -> Counter[str]:
    """A handcrafted number is a count for the tree, and for naive Bayes a word for its size."""
    terms = _STEMS(mail)
    terms.update(f"header:{name}={value}" for name, value in header_features(mail).items())
    for name, number in handcrafted_features(mail).items():
        terms[f"number:{name}"] = number
        terms[f"size:{name}<{1 << number.bit_length()}"] = 1
    return +terms


def header_features(mail: Mail) -> dict[str, str]:
    headers = mail.headers
    sender = "".join(headers.addresses("from")[:1])
    named = len(headers.addresses("to", "cc"))
    mark = re.match(r"\s*(?:(re)|fwd?)\s*:", mail.subject, re.I)
    by_list = not named or "list-id" in headers
    return {
        "domain": sender.rpartition(".")[2],
        "sender": sender,
        "recipient": "list" if by_list else "single" if named == 1 else "group",
        "weekday": str(date.isoweekday()) if (date := headers.date) else "",
        "type": "direct" if not mark else "reply" if mark[1] else "forward",
        "attachment": "yes" if mail.attachments else "no",
    }


def handcrafted_features(mail: Mail) -> dict[str, int]:
    text = mail.text.lower()
    return {
        "exclamations": text.count("!"),
        "dollars": text.count("$"),
        "links": text.count("http://") + text.count("https://"),
        "length": len(mail.body.split()),
        "subject-length": len(mail.subject.split()),
        "dull-subject": len(_DULL_SUBJECT.findall(mail.subject)),
    }


def _seen(table: Table, prefixes: dict[str, str], kinds: set[str]) -> Integers:
    wanted = {prefixes[kind] for kind in kinds if kind in prefixes}
    is_wanted = [(term.partition(":")[0] if ":" in term else "") in wanted for term in table.terms]
    return np.flatnonzero(np.array(is_wanted) & (table.holders() > 0))


def _for_bayes(kinds: set[str], table: Table, labels: Flags) -> Integers:
    return _seen(table, {"text": "", "header": "header", "handcrafted": "size"}, kinds)


def _for_tree(kinds: set[str], table: Table, labels: Flags) -> Integers:
    words = _seen(table, {"text": ""}, kinds)
    best = words[by_mutual_information(table.keep(words), labels, TREE_WORDS)]
    return np.union1d(best, _seen(table, {"header": "header", "handcrafted": "number"}, kinds))


def _bayes(name: str, kinds: set[str]) -> Method:
    return classifier(
        f"diao-bayes-{name}",
        "naive Bayes",
        features,
        partial(_for_bayes, kinds),
        lambda labels: MultinomialNB(),
        flag_from=1 - ALPHA,
    )


def _tree(name: str, kinds: set[str]) -> Method:
    return classifier(
        f"diao-tree-{name}",
        "decision tree",
        features,
        partial(_for_tree, kinds),
        # The least size of a leaf stands in for C4.5's pruning.
        lambda labels: DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=5, random_state=0
        ),
    )


METHODS = [make(name, kinds) for make in (_bayes, _tree) for name, kinds in ABLATIONS.items()]
