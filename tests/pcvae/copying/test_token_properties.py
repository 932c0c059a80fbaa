"""What holds of the model's tokens for any text at all."""

import unicodedata

from hypothesis import example, given, settings
from hypothesis import strategies as st

from pcvae.text.tokens import JOIN, folded, join, shape, spaced, split

PIECES = [
    *"0179٣५５²½",
    *".,:;'’-_/@&+#%()\"“”«»¿…。，<>",
    *"$€£¥₹",
    *"\u0301\u0338\u093f\u0e31\u20e3\ufe0f",  # combining marks
    *"aAsSßİΣяאمक好あーกລកမ한\u1100\u1161\uf900",
    *"😀🇬🇧\U0001f3fd",
    *"\ud800\udc00\udfff",  # lone surrogates
    *"\x00\x08\x1b\x7f\xad\u0600\u200b\u200d\u202e\ufeff",  # control and format characters
    *" \t\r\n\x1c\x85\xa0\u2000\u2028\u3000",
    *("1,200", "12.50", ",000", "...", "'s", "www.", "https://", "a@b.c", "<email>", JOIN),
]
# Any character could be drawn, but few of those would meet a rule of the pattern.
texts = st.lists(
    st.sampled_from(PIECES) | st.characters(exclude_categories=()), min_size=1, max_size=16
).map("".join)
seeded = settings(max_examples=400, derandomize=True, database=None, deadline=None)


def without_spaces(text):
    return "".join(text.split())


@seeded
@given(texts)
@example(f"a {JOIN} b{JOIN}")
@example("e\u0301 \u0301\ud800\u0301")
def test_a_round_trip_composes_accents_and_loses_only_white_space(text):
    words = [unicodedata.normalize("NFC", word) for word in text.split()]
    written = join(split(text))
    assert without_spaces(written) == "".join(words)
    assert len(written.split()) <= len(words)


@seeded
@given(texts)
def test_every_token_is_unbroken_and_has_a_shape_and_a_folded_form(text):
    for token in split(text):
        assert token.split() == [token]
        assert 1 <= len(shape(token)) <= 6 and shape(token).count("99") == 0
        assert folded(folded(token)) == folded(token) != ""
        assert [*filter(str.isdigit, folded(token))] == [*filter(str.isdigit, token)]


@seeded
@given(texts, st.data())
def test_tokens_can_be_joined_in_any_order(text, data):
    tokens = data.draw(st.permutations([*split(text), JOIN]))
    assert without_spaces(join(tokens)) == "".join(token for token in tokens if token != JOIN)


@seeded
@given(texts)
def test_spacing_for_scores_only_adds_spaces(text):
    assert spaced(text).replace(" ", "") == text.replace(" ", "")
