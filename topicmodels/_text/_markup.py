"""Remove what a web page holds beside its text.

An HTML parser would take "a<b and c>d" for a tag, and most texts are no web pages. No pattern here
reads on past the start of its own next match, which keeps the time linear.
"""

import re

_PLAIN_TAG = re.compile(r"""</?[a-zA-Z][a-zA-Z0-9]*(?:\s+[\w:-]+=(?:"[^"<>]*"|[^\s"<>]+))*\s*/?>""")
_TAG = re.compile(
    r"</?(?P<name>[a-zA-Z][a-zA-Z0-9]*(?:[:-][a-zA-Z0-9]+)*)"
    r"""(?:\s+(?:[\w:.@-]+\s*=\s*(?:(?P<quoted>"[^"<]*"|'[^'<]*')|[^\s"'<>][^\s"<>]*)"""
    r"|(?P<bare>[\w:-]+)))*\s*/?>"
)
_ESCAPED_PAGE = re.compile(r"&lt;(?:/|!|(?:a|br|div|hr|img|li|p|span)\b)", re.IGNORECASE)
_END_TAG = re.compile(r"</([\w:-]+)\s*>")
_NEED_NO_END_TAG = frozenset({"br", "hr", "img", "input", "li", "option", "td", "th", "tr"})
_UNSEEN = [
    re.compile(rf"{start}.*?(?:(?P<end>{end})|\Z)", re.DOTALL | re.IGNORECASE)
    for start, end in (
        ("<!--", "-->"),
        (r"<script(?:\s[^<>]*)?(?<!/)>", r"</script\s*>"),
        (r"<style(?:\s[^<>]*)?(?<!/)>", r"</style\s*>"),
    )
]
_DECLARATION = re.compile(r"<!\[CDATA\[|<(?:!doctype|\?xml|!\[(?:end)?if)[^<>]*>", re.IGNORECASE)

_BRACES = re.compile(r"\{([^{}]*)\}")
_STYLE_PROPERTY = re.compile(
    r"(?:^|;)\s*(?:background|border|color|display|font|height|line-|margin|mso-|padding"
    r"|text-|width)[a-z-]*\s*:"
)
_SETTING = re.compile(r"\s*(?:[\w-]+\s*:|\Z)")
_ELEMENT = re.compile(r"(?:\w+,)*(?:\w{1,2}|blockquote|body|div|html|img|pre|span|table)", re.ASCII)
_SELECTOR = re.compile(r"[#@]|\.[a-zA-Z]|^[a-z0-9]+[.:][a-zA-Z]")


def without_plain_tags(text: str) -> str:
    """Apply version 1 of the rules, which knew only tags with a value for each attribute."""
    return _PLAIN_TAG.sub(" ", text) if "<" in text else text


def without_markup(text: str) -> str:
    if "<" not in text and _ESCAPED_PAGE.search(text):
        # Feeds escape a whole page, whereas "List&lt;String&gt;" is text.
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", '"')
    if "<" in text:
        for pattern in _UNSEEN:
            # With no end, it is more likely a mention: "put the <script> last".
            text = pattern.sub(lambda found: " " if found["end"] else found[0], text)
        text = _without_tags(_DECLARATION.sub(" ", text))
    return _without_style_rules(text) if "{" in text else text


def _without_tags(text: str) -> str:
    elements = _NEED_NO_END_TAG.union(map(str.lower, _END_TAG.findall(text)))

    def replacement(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if tag["bare"] and not tag["quoted"] and name not in elements:
            return tag[0]
        return "" if name == "wbr" else " "

    return _TAG.sub(replacement, text)


def _without_style_rules(text: str) -> str:
    """Drop "td {color: red}", which is left where another tool took out only the tags."""
    kept, start = [], 0
    for block in _BRACES.finditer(text):
        settings = block[1].split(";")
        if _STYLE_PROPERTY.search(block[1]) and all(map(_SETTING.match, settings)):
            kept.append(_without_selectors(text[start : block.start()]))
            start = block.end()
    return " ".join([*kept, text[start:]])


def _without_selectors(before: str) -> str:
    head, _, line = before.rstrip().rpartition("\n")
    pieces = line.split()
    if pieces and (len(pieces) == 1 or _ELEMENT.fullmatch(pieces[-1])):
        pieces.pop()
    while pieces and _SELECTOR.search(pieces[-1]):
        pieces.pop()
    return "\n".join([head, " ".join(pieces)])
