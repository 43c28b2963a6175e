"""Self-contained HTML pages, in which users' text stays text and nothing is fetched."""

import base64
import io
from pathlib import Path
from typing import Any

from saakscope import __version__
from saakscope.files.atomic import write_text
from saakscope.files.paths import PathLike
from saakscope.volume import Array


def render_page(template: PathLike, **context: Any) -> str:
    """Fill a Jinja template that extends ``page.html``. `context` must hold a ``title``."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(template).parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["picture"] = picture_address
    environment.globals["saakscope_version"] = __version__
    return environment.get_template(Path(template).name).render(context)


def write_page(path: PathLike, template: PathLike, /, **context: Any) -> None:
    """Render a page and write it atomically."""
    write_text(path, render_page(template, **context))


def picture_address(pixels: Array, encoding: str = "jpeg") -> str:
    """A ``data:`` address for an array of bytes, grey or RGB, whose first row is the top."""
    from PIL import Image

    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, encoding, quality=88)
    return f"data:image/{encoding};base64,{base64.b64encode(encoded.getvalue()).decode()}"
