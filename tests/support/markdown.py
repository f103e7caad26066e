"""Reads a comment back through a CommonMark parser."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt

HOSTILE = (
    "`` ` @octocat @org/team #12 GH-12 deadbeef a1b2c3d4 :tada: www.example.com https://example.com a@example.com"
    " [x](//example.com) ![x](y) <img src=x> </details> <!-- &#64;octocat $x$ *a* _b_ ~~c~~ a|b\\|c \\"
    "\n\n# title\n```\n::error::x\r##[error]x ##vso[task.complete]"
)
_OUR_HTML = re.compile(r"<!-- reconcile:[\w%.:~-]+ -->|<br>|<details><summary>Details</summary>|</details>")
_OUR_ICONS = re.compile(r":(x|warning|white_check_mark):")
# What GitHub would turn into a mention, a link, an emoji or a formula, and what is left of broken markup.
_ACTIVE = re.compile(r"(?i)[@#$<>&`*_~|\\\[\]]|//|www\.|gh-\d|\b[\da-f]{7,}\b|:\w+:")


class Rendered:
    def __init__(self, text):
        blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
        self.tokens = [token for block in blocks for token in (block.children or [block])]
        self.rows = []
        for before, block in pairwise(blocks):
            if block.type == "tr_open":
                self.rows.append([])
            elif before.type in ("th_open", "td_open"):
                self.rows[-1].append("".join(child.content for child in block.children))

    def _contents(self, *types):
        return [token.content.strip() for token in self.tokens if token.type in types]

    def assert_inert(self, links=0):
        html = self._contents("html_block", "html_inline")
        assert [it for it in html if not _OUR_HTML.fullmatch(it)] == []
        assert sum(it.startswith("<details") for it in html) == html.count("</details>")
        assert [it for it in self._contents("text") if _ACTIVE.search(_OUR_ICONS.sub("", it))] == []
        assert len(self._contents("link_open", "image")) == links
