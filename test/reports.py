"""A report, read as a browser would."""

import base64
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path

from matplotlib.image import imread


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.opened = [], [], (None, {})
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.opened = tag, dict(attributes)

    def handle_endtag(self, tag):
        self.opened = None, {}

    def handle_data(self, data):
        if data.strip():
            self.texts.append((*self.opened, data.strip()))

    def within(self, tag):
        return [text for name, _, text in self.texts if name == tag]

    @property
    def command(self):
        return next(text for _, given, text in self.texts if given.get("id") == "command")

    @property
    def images(self):
        sources = (given["src"] for tag, given in self.tags if tag == "img")
        encoded = (source.removeprefix("data:image/png;base64,") for source in sources)
        return [imread(BytesIO(base64.b64decode(one, validate=True))) for one in encoded]
