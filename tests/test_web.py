import gzip
import io
import json
import os
import re
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from piton.core.errors import ToolError
from piton.core.rules import Rule
from piton.storage.folder import SessionFolder
from piton.tools.policy import Situation
from piton.tools.policy.browser import judge_browsing
from piton.tools.policy.web import judge_address
from piton.tools.web_fetch import web_fetch
from piton.workspace.places import Places
from piton.workspace.web.address import Address
from support.script import call, say, together
from support.web_server import Page, WebServer, redirect

DOCUMENTATION = """<title>Widgets</title><nav><a href="/">Home</a></nav><main><h1>Widgets</h1>
<p>Call make_one, from <a href="../api.html#x">the API</a>.<script>track()</script></p>
<div class="highlight-python"><div class="highlight"><pre><span>if</span> x:
    y()</pre></div></div><ul><li><a href="b">B</a></li></ul></main><footer>Legal</footer>"""


@pytest.fixture
def site(repo, monkeypatch):
    for name in ("SERPER_API_KEY", "JINA_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    with WebServer() as server:
        yield server


@pytest.fixture
def looked_up(monkeypatch):
    """The names that were resolved. Each leads to loopback, and no name server is asked."""
    names, real = [], socket.getaddrinfo

    def getaddrinfo(host, *arguments, **options):
        names.extend([host] * (host not in ("127.0.0.1", b"127.0.0.1")))
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names


@pytest.fixture
def situation(tmp_path):
    def situation(mode="default", allow=(), deny=()):
        allow, deny = tuple(map(Rule.parse, allow)), tuple(map(Rule.parse, deny))
        session, denied = SessionFolder(tmp_path / "session"), ("secrets/**",)
        places = Places(tmp_path, tmp_path, tmp_path / "home", session, denied=denied)
        return Situation(mode, allow, deny, places, tmp_path, {}, "none", list)

    return situation


def fetch(url, **more):
    return call("web_fetch", url=url, **more)


def fetch_all(site):
    return together(*(fetch(site.url + path) for path in site.pages))


def test_the_schema_is_small_and_nothing_heavy_is_imported():
    assert len(json.dumps(web_fetch.schema)) < 300
    code = "import sys, piton.tools.toolbox; assert not {'bs4', 'markdownify'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_each_kind_of_content(site, results_of, model):
    Image.new("RGB", (8, 8), "red").save(picture := io.BytesIO(), "png")
    site.pages = {
        "/docs/a/": Page(DOCUMENTATION, "text/html"),
        "/json": Page('{"a":  "<b>"}', "application/json"),
        "/latin": Page("café".encode("latin-1"), "text/plain; charset=latin-1"),
        "/nested": Page("<b>" * 2000 + "deep", "text/html"),
        "/gone": Page("Moved away", status=410),
        "/pdf": Page(b"%PDF-1.4", "application/pdf"),
        "/png": Page(picture.getvalue(), "image/png"),
    }
    page, data, latin, nested, gone, pdf, _ = await results_of(fetch_all(site))
    assert page == (
        f"# Widgets\n\nCall make_one, from [the API]({site.url}/docs/api.html#x).\n\n"
        f"```python\nif x:\n    y()\n```\n\n- [B]({site.url}/docs/a/b)"
    )
    assert (data, latin, nested) == ('{"a":  "<b>"}', "café", "deep")
    assert "status 410.\nMoved away" in gone
    assert Path(pdf.split()[-1]).read_bytes() == b"%PDF-1.4"
    assert len(model.last.images) == 1


async def test_a_long_page_is_paged_even_if_it_is_one_line(site, results_of):
    site.pages["/"] = Page(text := json.dumps(list(range(60_000)), separators=",:"))
    (result,) = await results_of(fetch(site.url))
    path, offset = re.search(r"read (\S+) with offset=(\d+) continues]$", result).groups()
    lines = Path(path).read_text().splitlines()
    assert (lines[: int(offset) - 1], "".join(lines)) == (result.splitlines()[:-1], text)


async def test_limits(site, results_of, monkeypatch):
    site.pages = {
        "/packed": Page(gzip.compress(b"a" * 11_000_000), headers={"Content-Encoding": "gzip"}),
        "/loop": redirect("/loop"),
        "/file": redirect("file:///a"),
    }
    packed, loop, file = await results_of(fetch_all(site))
    assert "over 10,000,000 bytes" in packed
    assert "more than 5 times" in loop
    assert "Give an http or https address" in file
    monkeypatch.setattr("piton.tools.web_fetch._SECONDS", 0.2)
    site.pages = {"/slow": Page(delay=2)}
    assert "took over 0.2 s" in (await results_of(fetch_all(site)))[0]


async def test_a_host_and_then_its_private_address_are_each_asked_once(
    site, start, model, looked_up
):
    site.pages["/"], url = Page("Hello"), f"http://docs.test:{site.port}/"
    model.will(fetch(url), fetch(url), fetch(url, private=True), fetch(url), say("Done."))
    session = await start()
    (question,) = (await session.run("Go.")).pending
    assert (question.rules, looked_up) == (["web_fetch(docs.test)"], [])
    await session.approve(question.id)
    (question,) = (await session.run()).pending
    assert (question.rules, site.requests) == ([f"private_address(docs.test:{site.port})"], [])
    assert "private=true" in model.last.results[0]
    await session.approve(question.id)
    assert (await session.run()).status == "done"
    assert model.last.results[2:] == ["Hello", "Hello"]
    assert site.requests[0].headers["Host"] == f"docs.test:{site.port}"
    assert looked_up == ["docs.test"] * 4  # once a fetch, and not again to connect


async def test_the_certificate_must_be_for_the_name(results_of, looked_up, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=DNS:a.test"
    )
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with WebServer(tls) as site:
        site.pages["/"] = Page("Hello")
        right, wrong = await results_of(*(fetch(f"https://{n}.test:{site.port}") for n in "ab"))
    assert (right, "certificate" in wrong) == ("Hello", True)


async def test_each_redirect_is_checked(site, results_of, looked_up):
    with WebServer() as other:
        site.pages = {
            "/here": redirect("/page"),
            "/allowed": redirect(f"http://localhost:{site.port}/page"),
            "/host": redirect(f"http://other.test:{site.port}/page"),
            "/denied": redirect(f"http://a.denied.test:{site.port}/page"),
            "/port": redirect(other.url),
            "/page": Page("Hello"),
        }
        rules = {"allow": [f"private_address(*:{site.port})"], "deny": ["web_fetch(*.denied.test)"]}
        here, allowed, host, denied, port, _ = await results_of(
            fetch_all(site), mode="default", permissions=rules
        )
    assert here == f"[Redirected to {site.url}/page]\nHello"
    assert allowed.endswith("Hello")
    assert f"fetch http://other.test:{site.port}/page" in host
    assert "web_fetch(*.denied.test) denies it" in denied
    assert ("private=true" in port, other.requests, looked_up) == (True, [], ["localhost"])


async def test_yolo_remembers_nothing_and_denials_reach_resolved_addresses(
    site, start, model, looked_up
):
    model.will(fetch(f"http://docs.test:{site.port}"), say("Done."))
    session = await start(mode="yolo", permissions={"deny": ["private_address(127.*)"]})
    await session.run("Go.")
    assert "denies it" in model.last.results[0]
    assert (session.settings.permissions.allow, site.requests) == ([], [])


@pytest.mark.parametrize(
    "host",
    "localhost a.LOCALHOST. 127.1 2130706433 0x7f.0.0.1 0.0.0.0 10.0.0.1 100.64.0.1 169.254.0.1 "
    "[::1] [::ffff:10.0.0.1] [fe80::1] [fd00::1] [64:ff9b::a00:1]".split(),
)
def test_no_rule_for_hosts_covers_a_private_address(situation, host):
    broad = situation(allow=["web_fetch", "*"])
    (rule,) = judge_address(Address.parse(f"http://{host}"), broad, private=False).rules
    assert rule.tool == "private_address"
    exact = situation(allow=[str(rule)])
    assert judge_address(Address.parse(f"http://{host}"), exact, private=False).verdict == 0


@pytest.mark.parametrize("mode", ["plan", "default", "auto-edit", "auto", "yolo"])
def test_modes(situation, mode):
    rules = situation(mode, allow=["web_fetch(*.test)"], deny=["web_fetch(*.Denied.test)"])

    def verdict(url):
        return judge_address(Address.parse(url), rules, private=False).verdict.name

    assert verdict("https://A.denied.test.:8/") == "REFUSE"
    assert verdict("a.test") == ("ASK" if mode == "plan" else "RUN")
    assert verdict("a.test.example") == ("RUN" if mode == "yolo" else "ASK")


@pytest.mark.parametrize(
    "url", ["", "ftp://a", "http://*/", "http://a@b", "http://a:x", "http://["]
)
def test_bad_addresses(url):
    with pytest.raises(ToolError, match="Give an http or https address"):
        Address.parse(url)


@pytest.mark.parametrize(
    ("name", "fields", "header", "sent"),
    [
        ("SERPER", "organic link snippet", ("X-API-KEY", "k"), '{"q":"a b"}'),
        ("JINA", "data url description", ("Authorization", "Bearer k"), '{"q":"a b"}'),
        (None, "results url content", ("Authorization", None), "format=json&q=a+b"),
    ],
)
async def test_search(site, results_of, model, monkeypatch, name, fields, header, sent):
    hits, url, summary = fields.split()
    site.pages["/search"] = Page(json.dumps({hits: [{"title": "T", url: "U", summary: "S"}]}))
    if name:
        monkeypatch.setenv(f"{name}_API_KEY", "k")
        monkeypatch.setenv(f"{name}_SEARCH_URL", f"{site.url}/search")
    search, options = call("web_search", query="a b"), {} if name else {"searxng_url": site.url}
    assert await results_of(search, **options) == ["T\nU\nS"]
    assert "web_search" in model.last.tools
    assert (site.requests[0].headers[header[0]], site.requests[0].body) == (header[1], sent)
    site.pages["/search"] = Page(status=403)
    assert "status 403. Tell the user to" in (await results_of(search, **options))[0]


async def test_what_is_not_set_up_says_how_to_set_it_up(site, results_of, model, monkeypatch):
    others = [folder for folder in os.get_exec_path() if not Path(folder, "agent-browser").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(others))
    search, browse = await results_of(call("web_search", query="a"), call("browser", action="back"))
    assert "SERPER_API_KEY" in search
    assert "npm install -g agent-browser" in browse
    assert {"web_fetch", "web_search", "browser"} & {*model.last.tools} == {"web_fetch"}


BROWSING = {
    "RUN": "open example.test|snapshot -i|fill @e1 -5|screenshot @e1 --full|open about:blank"
    "|tab new --label docs https://example.test|wait --text Done|tab close t2",
    "ASK": "eval 1|wait --fn 1|open file:///a|open FILE:80/a|open javascript:a.b|tab new file:///a"
    "|open view-source:file:///a|upload @e1 a|screenshot a.png|screenshot @e1 @e2|pdf a.pdf"
    "|state load a|cookies set --curl a|click @e1 --executable-path a|close --all|batch back"
    "|tab --json false new file:///a"
    "|network har stop a|connect 1|novel|open localhost:1|open http://10.0.0.1",
    "REFUSE": "open a.denied.test|tab new http://a.denied.test|upload @e1 secrets/a|reload"
    "|batch reload|pdf /outside.pdf",
}


@pytest.mark.parametrize("verdict", BROWSING)
def test_a_broad_rule_for_the_browser_covers_only_the_page(situation, verdict):
    deny = ["web_fetch(*.denied.test)", "browser(reload)"]
    for line in BROWSING[verdict].split("|"):
        broad = situation("auto", ["browser", "browser(open *)", "*"], deny)
        assert judge_browsing(line.split(), broad).verdict.name == verdict, line
        in_yolo = judge_browsing(line.split(), situation("yolo", deny=deny)).verdict.name
        assert in_yolo == ("REFUSE" if verdict == "REFUSE" else "RUN"), line


def test_a_rule_for_unsafe_actions_covers_no_secret(situation, tmp_path):
    def verdict(*words):
        return judge_browsing(list(words), situation(allow=["browser_unsafe"])).verdict.name

    assert [verdict("upload", "@e1", name) for name in ("a", ".env")] == ["RUN", "ASK"]
    assert verdict("open", f"file://{tmp_path}/%73ecrets/a") == "REFUSE"


async def test_what_the_browser_program_is_given(start, model, tmp_path, monkeypatch):
    (program := tmp_path / "bin" / "agent-browser").parent.mkdir()
    program.write_text(
        '#!/bin/sh\n[ "$1" = wait ] && sleep 9\nprintf "<%s>" "$@"; env; cat $AGENT_BROWSER_CONFIG'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    monkeypatch.setattr("piton.workspace.web.browser._ACTION_SECONDS", 1)
    fill = call("browser", action="fill @e1", arguments=["a b; $(c)"])
    model.will(fill, fill, call("browser", action="wait"), say("Done."))
    session = await start(mode="yolo")
    await session.run("Go.")
    first, second, slow = model.last.results
    assert first.startswith("<fill><@e1><a b; $(c)>") and first.endswith("{}")
    assert "sk-private" not in first
    assert "No answer in 1 s" in slow
    folder = Path(re.search("SOCKET_DIR=(.*)", first)[1])
    assert str(folder) in second
    await session.close()
    assert not folder.exists()


@pytest.mark.parametrize("marked", ["<aside><article>Ad</article></aside>", "<main></main>"])
def test_a_main_part_with_little_of_the_text_is_not_believed(marked):
    from piton.workspace.web.readable import markdown_of

    page = f"<body><div>A kibibyte is 2<sup>10</sup> bytes.</div>{marked}</body>"
    assert "is 2<sup>10</sup> bytes" in markdown_of(page.encode(), None, "http://a")
