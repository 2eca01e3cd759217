import re
import tomllib
from typing import get_args

import msgspec

from streamal.errors import Cause
from streamal.messages import Reason
from streamal.settings.loading import make_settings
from streamal.views.events import EventReader
from tests.docs.reference import DOCS, MESSAGES, pages, settings_table
from tests.engine.rig import settings
from tests.programs import ROOT


def test_the_generated_pages_are_up_to_date():
    assert settings_table() in (DOCS / "settings.md").read_text(), "run: make reference"
    for path, text in pages().items():
        assert path.read_text() == text, "run: make reference"


def test_the_example_settings_are_valid():
    first, *changes = re.findall(r"```toml\n(.*?)```", (DOCS / "settings.md").read_text(), re.S)
    for change in ["", *changes]:
        assert make_settings(tomllib.loads(first) | tomllib.loads(change)).name == "reviews"


def test_the_messages_page_has_every_field_and_its_examples_are_valid():
    page = (DOCS / "messages.md").read_text()
    sections = {s.split("\n")[0].lower(): s for s in page.split("\n## ")}

    def examples(name):
        lines = "".join(re.findall(r"```json\n(.*?)```", sections[name], re.S)).splitlines()
        assert lines
        return [line.encode() for line in lines]

    for line in examples("event"):
        EventReader(settings()).read(line, "")
    for name, kind in MESSAGES.items():
        for line in examples(name):
            msgspec.json.decode(line, type=kind)
        assert [f for f in kind.__struct_fields__ if f"`{f}`" not in sections[name]] == []
    assert [word for word in get_args(Reason) + get_args(Cause) if f"`{word}`" not in page] == []


def test_every_link_leads_to_a_file_and_the_readme_lists_every_page():
    manual = sorted(DOCS.glob("*.md"))
    for page in [ROOT / "README.md", *manual]:
        links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
        assert [link for link in links if not (page.parent / link).exists()] == [], page
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in manual if f"(docs/{page.name})" not in readme] == []
