"""A page's main content as Markdown. It is slow to import, so import it on first use."""

import re
import warnings
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

_LARGEST_PAGE = 3_000_000  # converting takes some seconds a megabyte
_SMALLEST_SHARE = 0.3  # of the text; with less, what is marked as main is a card or a shell
_NEVER_READ = "script, style, template, svg, iframe, [hidden]:not([role=tabpanel]), .headerlink"
_FURNITURE = "nav, footer, [role=navigation], [role=banner], [role=contentinfo], [role=search]"


def markdown_of(html: bytes, charset: str | None, url: str) -> str:
    with warnings.catch_warnings(action="ignore"):  # of XHTML, and of a page that looks like a URL
        page = BeautifulSoup(html[:_LARGEST_PAGE], "html.parser", from_encoding=charset)
    title = page.title.extract().get_text().strip() if page.title else ""
    if base := page.select_one("base[href]"):
        url = _absolute(str(base["href"]), url)
    content = _main_content(page)
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in content.select(f"{name}[{attribute}]"):
            tag[attribute] = _absolute(str(tag[attribute]), url)
    text = _converted(content) or "[No text. If the page needs JavaScript, use the browser tool.]"
    heading = f"# {title}\n\n" if title and not content.h1 else ""
    if len(html) > _LARGEST_PAGE:
        text += f"\n[Only the first {_LARGEST_PAGE:,} bytes were read]"
    return heading + text


def _main_content(page: BeautifulSoup) -> Tag:
    """By the page's own markup. Guessing from the density of links would lose an API's index."""
    for tag in page.select(_NEVER_READ):
        tag.extract()
    articles = page.select("article")
    marked = page.select_one("main, [role=main]") or (articles[0] if len(articles) == 1 else None)
    around = set(map(id, marked.parents)) if marked else set()
    for tag in page.select(_FURNITURE):
        if id(tag) not in around:
            tag.extract()
    body = page.body or page
    return marked if marked and _length(marked) > _SMALLEST_SHARE * _length(body) else body


def _length(tag: Tag) -> int:
    return len(tag.get_text(strip=True))


def _converted(content: Tag) -> str:
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        escape_underscores=False,  # names must stay as they are in code
        escape_asterisks=False,
        sup_symbol="<sup>",
        sub_symbol="<sub>",
        code_language_callback=_language_of,
    )
    try:
        return converter.convert_soup(content).strip()
    except RecursionError:  # tags that are never closed nest without end
        return content.get_text("\n", strip=True)


def _language_of(block: Tag) -> str:
    near = filter(None, (block.code, block, *block.find_parents(limit=2)))
    classes = " ".join(name for tag in near for name in tag.get_attribute_list("class") if name)
    match = re.search(r"\b(?:language|highlight-source|highlight)-([\w+#]+)", classes)
    return match[1] if match else ""


def _absolute(link: str, base: str) -> str:
    with suppress(ValueError):
        return "" if link.startswith(("data:", "javascript:")) else urljoin(base, link)
    return ""
