"""MkDocs hooks that generate pages from files outside docs/ and from the argument parsers."""

import argparse
import os
import re
from pathlib import Path
from unittest.mock import patch

from mkdocs.structure.files import File, InclusionLevel

from napari_sna.cli import COMMANDS

ROOT = Path(__file__).parents[1]
EXTERNAL_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "training/README.md": "training.md",
    "benchmarks/README.md": "benchmarks.md",
}


def on_files(files, config):
    contents = {page: _read_external_page(path) for path, page in EXTERNAL_PAGES.items()}
    contents["commands.md"] = _render_command_reference()
    contents["LICENSE"] = (ROOT / "LICENSE").read_bytes()
    for name, content in contents.items():
        files.append(File.generated(config, name, content=content))
    navigation_pages = re.findall(r"[\w-]+\.md", str(config.nav))
    for page in files.documentation_pages():
        if page.src_uri not in navigation_pages:
            page.inclusion = InclusionLevel.DRAFT
    return files


def on_page_markdown(markdown, **_):
    """Point links to files outside docs/ at their generated pages."""
    for path, page in EXTERNAL_PAGES.items():
        markdown = re.sub(rf"\]\((\.\./)?{re.escape(path)}", f"]({page}", markdown)
    return markdown


def _read_external_page(path):
    """Read a page from outside docs/, and make its links relative to docs/."""
    text = (ROOT / path).read_text(encoding="utf-8")
    return re.sub(r'(\]\(|src=")(\.\./)?docs/', r"\1", text)


def _render_command_reference():
    subparsers = argparse.ArgumentParser(prog="sna").add_subparsers()
    for command in COMMANDS:
        command.add_parser(subparsers)
    with patch.dict(os.environ, COLUMNS="88", NO_COLOR="1"):
        sections = [
            f"## sna {name}\n\n```text\n{parser.format_help()}```"
            for name, parser in subparsers.choices.items()
        ]
    introduction = "# Command reference\n\n[Command line](command-line.md) has examples."
    return "\n\n".join([introduction, *sections])
