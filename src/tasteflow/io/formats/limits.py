"""Input beyond these is refused at once. docs/input.md states them."""

LINE_LENGTH = 1_000_000
COLUMNS = 50_000
ASPECTS = 32
WORKBOOK_BYTES = 1 << 30
WORKBOOK_CELLS = 50_000_000
JSON_BYTES = 256 << 20
EXPANSION = 200
"""How many times its size an archive may unpack to, once that is over WORKBOOK_BYTES."""
