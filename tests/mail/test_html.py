import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from milterd.mail.html import html_to_text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<B>F</B>ra<x-y>u</x-y><!-- split -->d", "Fraud"),
        ("<table><tr><td>one<td>two</table>three<br>four", "one two three four"),
        ("<title>Title</title><style>p {}</style><script>a<b</script>body", "Title body"),
        ('<a href="x>y" title=z>caf&eacute;&nbsp;&#65;</a>', "café A"),
        ("<p style='display:none'>hidden</p><img alt='a logo'>", "hidden a logo"),
        ("<title>unclosed<p>body<frameset>more</html>after", "unclosed bodymoreafter"),
        ("<img title='x>y' alt='a<b caf&eacute;'>z", "z a<b café"),
        pytest.param(f"<img alt='&#{'1' * 5000};'>z", "z \ufffd", id="endless reference"),
        ("1 < 2 and 3 > 2", "1 < 2 and 3 > 2"),
    ],
)
def test_text(markup, text):
    assert html_to_text(markup).split() == text.split()


@pytest.mark.parametrize("tag", ["img", "style", "p"])
def test_attributes_are_never_text(tag):
    attributes = " ".join(f"a{number}" for number in range(3000))
    assert html_to_text(f"one <{tag} {attributes}></{tag}> two").split() == ["one", "two"]


def test_any_depth():
    assert html_to_text("<div><b>" * 100_000 + "core") == "core"


@pytest.mark.parametrize("tag", ["<a href='x'>{}</a >", "<font size=2>{}</font x>", "<b>{}</b>"])
def test_inline_tags_neither_split_nor_join_words(tag):
    assert html_to_text(f"con{tag.format('fiden')}tial mail " * 20_000).split() == (
        ["confidential", "mail"] * 20_000
    )


pages = st.recursive(
    st.sampled_from(["word", "caf&eacute;", " ", "&lt;p&gt;", "<!-- <p> -->", "<br>"]),
    lambda inner: st.builds(
        lambda tag, children: f"<{tag} class='a>b'>{''.join(children)}</{tag}>",
        st.sampled_from(["p", "div", "b", "span", "td", "li", "a", "h1"]),
        st.lists(inner),
    ),
)


@given(pages)
def test_keeps_the_same_characters_as_beautiful_soup(page):
    expected = BeautifulSoup(f"<body>{page}", "html.parser").get_text()
    assert "".join(html_to_text(page).split()) == "".join(expected.split())
