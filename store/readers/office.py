"""Reads Word documents, and checks the size of elements in the zipped XML of any office format."""

from typing import IO
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from store.readers.options import LONGEST_TEXT

_LONGEST_ELEMENT = 8 * LONGEST_TEXT  # bytes; XML spells a character with up to eight
# The ends of a cell or shared string in xlsx, of a cell in ods, and of a paragraph in docx.
_ENDS = (b"</c>", b":c>", b"si>", b"-cell>", b"</w:p>")
_BLOCK = 1 << 20  # bytes read at a time
_BREAKS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}


def refuse_huge_elements(archive: ZipFile) -> None:
    """Raises ValueError if a cell or paragraph is too long.

    A small file can unpack to a cell of gigabytes, which an XML parser would hold in memory.
    """
    for member in archive.infolist():
        if (
            member.file_size > _LONGEST_ELEMENT
            and member.filename.endswith(".xml")
            and "pivotCache" not in member.filename
        ):
            with archive.open(member) as xml:
                bytes_since_end = 0
                while block := xml.read(_BLOCK):
                    bytes_since_end = (
                        0 if any(end in block for end in _ENDS) else bytes_since_end + len(block)
                    )
                    if bytes_since_end > _LONGEST_ELEMENT:
                        raise ValueError(
                            f"a cell or paragraph is over the limit of {LONGEST_TEXT:,} characters"
                        )


def docx_text(file: IO[bytes]) -> str:
    """Returns the body as Word shows it with all changes accepted, including tables and text boxes."""
    parts: list[str] = []
    length = skip_depth = 0
    with ZipFile(file) as archive:
        refuse_huge_elements(archive)
        main = min(
            name
            for name in [*archive.namelist(), "word/document~"]
            if name.startswith("word/document")
        )
        for event, element in iterparse(archive.open(main), ("start", "end")):
            tag = element.tag.rpartition("}")[2]
            # A fallback repeats a text box for older readers, and tab stops are not tabs.
            if tag in ("Fallback", "moveFrom", "tabs"):
                skip_depth += 1 if event == "start" else -1
            elif event == "end":
                if not skip_depth and (part := element.text if tag == "t" else _BREAKS.get(tag)):
                    parts.append(part)
                    length += len(part)
                element.clear()
            if length > LONGEST_TEXT:
                raise ValueError(f"it is over the limit of {LONGEST_TEXT:,} characters")
    return "".join(parts).strip()
