"""Text that would be markup if a page didn't escape it, and what a browser makes of a page."""

from html.parser import HTMLParser

MARKUP = "\"'></title></svg><img src=x onerror=alert(1)>{{ 7*7 }}&lt;"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    @property
    def tags(self):
        """Each with the names of its attributes, apart from the class that a long text gets."""
        return [(tag, attributes.keys() - {"class"}) for tag, attributes in self.elements]

    def values(self, tag, attribute):
        return [own[attribute] for name, own in self.elements if name == tag and attribute in own]
