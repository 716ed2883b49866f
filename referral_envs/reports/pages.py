"""What the pages have in common."""

from pathlib import Path

import jinja2

from referral_envs.reports.tables import is_numeric


def templates() -> jinja2.Environment:
    """The templates beside this file. They escape all that they are given."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["numeric"] = is_numeric
    return environment
