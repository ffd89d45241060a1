"""Word documents, and a guard for the zipped XML that all office formats are made of."""

from typing import IO
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from store.readers.options import LONGEST_TEXT

_LONGEST_ELEMENT = 8 * LONGEST_TEXT  # bytes; XML spells a character with up to eight
# The ends of a cell or shared string in xlsx, of a cell in ods, and of a paragraph in docx.
_ENDS = (b"</c>", b":c>", b"si>", b"-cell>", b"</w:p>")
_BLOCK = 1 << 20
_BREAKS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}


def refuse_huge_elements(archive: ZipFile) -> None:
    """A small file can unpack to a cell of gigabytes, which an XML parser would hold whole."""
    for member in archive.infolist():
        if (
            member.file_size > _LONGEST_ELEMENT
            and member.filename.endswith(".xml")
            and "pivotCache" not in member.filename
        ):
            with archive.open(member) as xml:
                unended = 0
                while block := xml.read(_BLOCK):
                    unended = 0 if any(end in block for end in _ENDS) else unended + len(block)
                    if unended > _LONGEST_ELEMENT:
                        raise ValueError(
                            f"a cell or paragraph is over the limit of {LONGEST_TEXT:,} characters"
                        )


def docx_text(file: IO[bytes]) -> str:
    """The body as Word shows it with all changes accepted, tables and text boxes included."""
    parts: list[str] = []
    length = skipped = 0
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
                skipped += 1 if event == "start" else -1
            elif event == "end":
                if not skipped and (part := element.text if tag == "t" else _BREAKS.get(tag)):
                    parts.append(part)
                    length += len(part)
                element.clear()
            if length > LONGEST_TEXT:
                raise ValueError(f"it is over the limit of {LONGEST_TEXT:,} characters")
    return "".join(parts).strip()
