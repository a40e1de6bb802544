"""For MkDocs: the pages are written for a repository's browser, and this fits them to the site."""

import re
from pathlib import Path

from mkdocs.structure.files import File

_AT_THE_TOP = {
    "index.md": "README.md",
    "CONTRIBUTING.md": "CONTRIBUTING.md",
    "CHANGELOG.md": "CHANGELOG.md",
}


def on_files(files, config):
    for page, source in _AT_THE_TOP.items():
        text = (Path(config.config_file_path).parent / source).read_text("utf-8")
        files.append(File.generated(config, page, content=text.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, **_):
    for page, source in _AT_THE_TOP.items():
        markdown = re.sub(rf"\]\((\.\./)?{source}", f"]({page}", markdown)
    # In a table, GitHub needs a pipe inside code escaped, and MkDocs would show the backslash.
    return re.sub(r"(?m)^\|.*", lambda row: _unescaped(row[0]), markdown)


def _unescaped(row):
    return re.sub(r"`.*?`", lambda code: code[0].replace("\\|", "|"), row)
