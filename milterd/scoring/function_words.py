"""English words that count in a score like any other, but explain nothing to a reader."""

FUNCTION_WORDS = frozenset(
    """
    a about all also am an and any are as at be been being but by can cc could d did do does for
    from fw fwd had has have he her here him his how i if in into is it its ll m may me my no not
    of on or our out pm re s she should so some t than that the their them then there these they
    this those to up us ve was we were what when which who will with would you your
    """.split()  # noqa: SIM905 - a list would take a hundred lines.
)
