"""Extracts the text of an HTML page."""

_BLOCKS = "p,div,br,li,tr,td,th,h1,h2,h3,h4,h5,h6,pre,blockquote,section,article,title"


def html_text(markup: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(markup)
    page.strip_tags(["script", "style", "noscript", "template"])
    for block in page.css(_BLOCKS):
        block.insert_before("\0")
        block.insert_after("\0")
    lines = (" ".join(line.split()) for line in page.root.text().split("\0")) if page.root else ()
    return "\n".join(filter(None, lines))
