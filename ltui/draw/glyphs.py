"""Block characters, and their stand-ins for fonts that have only ASCII."""

EIGHTHS_WIDE = " ▏▎▍▌▋▊▉█"
EIGHTHS_HIGH = " ▁▂▃▄▅▆▇█"
SHADES = " ░▒▓█"
BRAILLE = 0x2800


def bar(share: float, width: int) -> str:
    """Up to `width` cells, to an eighth of a cell."""
    whole, part = divmod(round(min(max(share, 0), 1) * width * 8), 8)
    return "█" * whole + EIGHTHS_WIDE[part].strip()


def _braille_stand_in(dots: int) -> str:
    upper, lower = dots & 0b00011011, dots & 0b11100100
    return ":" if upper and lower else "'" if upper else "." if lower else " "


_STAND_INS = {
    "#": "█▉▊▋▇▆■▓", "|": "▌▍▎▏│┃▐▕┆", "=": "▅▄━▀", "_": "▃▂▁▔", ":": "▒", "/": "░",
    ".": "·…", "-": "─−–—┄",
    "O": "●", "o": "○•", "x": "×✗", ">": "→▶▸›≥⏎", "<": "←◀‹≤", "^": "↑▲", "v": "↓▼", "*": "◆✓",
    "t": "τ", "+": "±", "a": "α", "T": "ᵀ",
}  # fmt: skip
_ASCII = (
    dict.fromkeys(range(0x2500, 0x2580), "+")
    | dict.fromkeys(range(0x2580, 0x25A0), "#")
    | {BRAILLE + dots: _braille_stand_in(dots) for dots in range(256)}
    | {ord(glyph): plain for plain, glyphs in _STAND_INS.items() for glyph in glyphs}
    | {ord("🔎"): "> "}
)


def to_ascii(text: str) -> str:
    """Cell for cell. Letters of users' own names stay as they are."""
    return text.translate(_ASCII)
