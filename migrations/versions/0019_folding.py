"""Search in SQL folds a text as Python does, and duplicates tell struck-out words apart."""

import sys
from pathlib import Path

from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    digits = "".join(filter(str.isdecimal, map(chr, range(128, sys.maxunicode + 1))))
    script = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")
    script = script.replace("<digits>", digits)
    script = script.replace("<ascii_digits>", "".join(str(int(digit)) for digit in digits))
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
