"""The generated pages are those that the schema and the CLI give today."""

from tests.manual.references import pages


def test_the_references_are_up_to_date():
    stale = [page.name for page, text in pages().items() if page.read_text("utf-8") != text]
    assert stale == [], "run `make docs`, and commit what it writes"
