import base64
import io
import re

import numpy as np
from PIL import Image

from saakscope.files.pages import write_page


def test_a_page_keeps_text_as_text_and_holds_its_pictures(tmp_path):
    (tmp_path / "template.html").write_text(
        '{% extends "page.html" %}{% block body %}'
        '<img alt="{{ note }}" src="{{ view | picture("png") }}">{% endblock %}'
    )
    view = np.random.default_rng(0).integers(0, 255, (4, 5, 3), np.uint8)
    text = '"><script>é</script>'
    write_page(tmp_path / "a.html", tmp_path / "template.html", title=text, note=text, view=view)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "<script" not in page
    assert page.count("&#34;&gt;&lt;script&gt;é") == 2
    assert "default-src 'none'" in page
    encoded = re.search('base64,(.*?)"', page)[1]
    np.testing.assert_array_equal(Image.open(io.BytesIO(base64.b64decode(encoded))), view)
