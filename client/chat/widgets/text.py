"""The one way in which text from a user, a corpus or a model reaches the screen."""

from textual.content import Content

from pcvae.terminal import printable


def plain(text: str, style: str = "") -> Content:
    """Neither markup nor escape codes are obeyed."""
    return Content.styled(printable(text).expandtabs(4), style)
