"""A bar chart of word frequencies, in any script that a Noto font covers."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib import font_manager, get_data_path, rc_context
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.ticker import MaxNLocator

from store.errors import EmptyError, require_choice
from store.progress import Progress
from store.server.programs import install
from store.support.files import replacing
from store.words.results import WordCount

MAX_BARS = 100
# Each font package, with the code points for which it is installed.
_FONT_PACKAGES = {"font-ttf-noto-cjk": range(0x2E80, 0xD7B0), "font-ttf-noto": range(0x370, 0x2E80)}


def plot(counts: Sequence[WordCount], path: Path, progress: Progress) -> None:
    kind = path.suffix[1:].lower()
    require_choice("The chart's extension", kind, ("png", "svg"))
    if not counts:
        raise EmptyError("There are no words to draw.")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    shown = counts[:MAX_BARS]
    words = [entry.word if len(entry.word) <= 30 else entry.word[:29] + "…" for entry in shown]
    with rc_context({"font.family": _families("".join(words), progress), "text.parse_math": False}):
        figure = Figure(figsize=(8, 1 + 0.3 * len(shown)), dpi=150, layout="constrained")
        axes = figure.add_subplot(xlabel="Occurrences")
        bars = axes.barh(
            range(len(shown)), [entry.count for entry in shown], tick_label=words, color="#3b6fd4"
        )
        axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=9)
        axes.set_ylim(len(shown) - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        with replacing(path) as partial:
            figure.savefig(partial, format=kind)


def _families(text: str, progress: Progress) -> list[str]:
    """Returns font families that together have every character: the system's, or else Noto from conda-forge."""
    bundled = FT2Font(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf")
    families = [bundled.family_name]
    missing = {code for code in map(ord, text) if not bundled.get_char_index(code)}
    if missing:
        families += _take_fonts(font_manager.findSystemFonts(), missing)
    for package, covered in _FONT_PACKAGES.items():
        if any(code in covered for code in missing):
            fonts = install(package, [package], progress).parent / "fonts"
            families += _take_fonts(font_manager.findSystemFonts([str(fonts)]), missing)
    return families


def _take_fonts(files: Iterable[str], missing: set[int]) -> list[str]:
    """Registers the fonts that have any `missing` code point, removes those from it, and returns the families."""
    families = []
    for file in sorted(
        files, key=lambda file: ("Regular" not in file, "Sans" not in file, len(file), file)
    ):
        if not missing:
            break
        try:
            font = FT2Font(file)
        except OSError, RuntimeError:  # a damaged or bitmap font
            continue
        covered = {code for code in missing if font.get_char_index(code)}
        if covered and font.scalable and "last resort" not in font.family_name.lower():
            font_manager.fontManager.addfont(file)
            families.append(font.family_name)
            missing -= covered
    return families
