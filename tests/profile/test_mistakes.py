"""The whole message for each mistake in mistakes.txt, which fits five lines of 80 columns."""

from pathlib import Path

import pytest

_, *CASES = Path(__file__).with_name("mistakes.txt").read_text(encoding="utf-8").split("\n=== ")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.partition("\n")[0])
def test_message(project, case):
    title, _, rest = case.partition("\n")
    body, expected = rest.split("---\n")
    project.write("src/Dockerfile")
    project.write("requirements.txt", "torch\n")
    said = [*map(str, project.load(body).warnings)] if title.startswith("warning") else project.errors(body)
    assert "\n".join(said) == expected.strip()
    assert all(sum(-(-len(line) // 80) for line in f"warning: {problem}".split("\n")) <= 5 for problem in said)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({f"t{index}": "x" for index in range(50)}, "4:26: compute.gpu: tags has more than 49 entries"),
        ({"t": "x" * 257}, "4:38: compute.gpu: tags.t is longer than 256 characters"),
    ],
)
def test_tag_limits(project, tags, message):
    assert project.error(f"compute: {{gpu: {{size: a, tags: {tags}}}}}").startswith(f"p.yaml:{message}\n")
