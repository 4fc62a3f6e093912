"""The HTML that web pages leave in text."""

import html
import re

_BREAK = re.compile(r"</?(?:p|br|li|ol|ul|div)(?:\s[^<>]*)?/?>", re.IGNORECASE)
_STYLE = re.compile(r"</?(?:a|b|i|u|em|strong|span|sub|sup)(?:\s+[\w-]+=[^<>]*)?>", re.IGNORECASE)
_REFERENCE = re.compile(r"&#?\w{1,30};")


def without_formatting(text: str) -> str:
    """Only tags that lay text out are removed. Any other, such as `<img src=x>`, stays text."""
    return _STYLE.sub("", _BREAK.sub("\n", text)).replace("\xa0", " ")


def unescaped(text: str) -> str:
    """Many sites escape twice: `&amp;frac12;`."""
    for _ in range(2):
        text = _REFERENCE.sub(lambda match: html.unescape(match[0]), text)
    return text
