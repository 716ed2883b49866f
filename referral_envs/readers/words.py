"""What the text of one cell is: a number, a missing value, or a name that may be spelt in several ways."""

import re
import unicodedata
from datetime import UTC, datetime

NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
SUMMARIES = ("total", "sum", "mean", "average")  # labels of a last row that is not data
INVISIBLE = re.compile("[\0\u00ad\u200b\u2060\ufeff]")


def is_number(cell: str) -> bool:
    return len(cell) < 400 and re.fullmatch(f"{NUMBER} ?%?", cell) is not None


def to_seconds(value: object) -> float | None:
    """A date, or one written as in ISO 8601, as seconds since 1970. With no time zone it is taken as UTC."""
    if not re.match(r"\d{4}-\d\d-\d\d", text := str(value).strip()):
        return None
    try:
        time = datetime.fromisoformat(text.upper())
    except ValueError:
        return None
    return (time.replace(tzinfo=time.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)).total_seconds()


def clean(name: object) -> str:
    """A name with plain, single spaces, and each accent joined to its letter."""
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", str(name))).split())


def plain(name: object) -> str:
    """What the spellings of one name share: they may differ in case, in their letters' width, or by a last full stop."""
    return unicodedata.normalize("NFKC", clean(name)).lower().rstrip(".")


def fold(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name
