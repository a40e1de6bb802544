"""Documents: read by the model, previewed in the Files tab, and attached to a message."""

import io
import json
import struct
import tarfile
import zipfile

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from PIL import Image
from rich.console import Console

from piton.app.themes import PALETTES, rich_theme
from piton.app.tui.previews import preview_of
from piton.core.errors import UsageError
from piton.workspace import documents
from support.script import call, say, together


def read(path, **arguments):
    return call("read", path=str(path), **arguments)


def write_pdf(path, pages, trailer=""):
    """With no cross-reference table, which a reader rebuilds."""
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for text in pages:
        lines = " ".join(f"({line})'" for line in text.split("\n"))
        drawn = f"BT /F 10 Tf 12 TL 40 780 Td {lines} ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream",
        ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    path.write_text(f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF\n")


def write_notebook(path, **layout):
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": [f"step {n}\n" for n in range(100)]},
        {"output_type": "display_data", "data": {"image/png": "QUJD" * 300}, "metadata": {}},
    ]
    cells = [
        {"cell_type": "code", "id": "a1", "outputs": outputs, "source": ['print("café")\n', "x"]},
        {"cell_type": "markdown", "id": "b2", "source": ["The end"]},
    ]
    path.write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, **layout))


def previewed(path):
    console = Console(file=io.StringIO(), width=100, theme=rich_theme(next(iter(PALETTES))))
    for block in preview_of(path):
        console.print(block.draw(100))
    return console.file.getvalue()


async def test_a_pdf_is_read_by_page_and_cannot_be_written_over(repo, results_of):
    write_pdf(repo / "a.pdf", [f"Words of page {n}" for n in range(1, 2001)])
    page, past, _, written = await results_of(
        together(read("a.pdf", offset=1500, limit=2), read("a.pdf", offset=2001)),
        read("a.pdf", offset=2000),
        call("write", path="a.pdf", content="x"),
    )
    assert page.splitlines() == [
        "[PDF, 2,000 pages; offset is a page]",
        *("[page 1500]", "Words of page 1500", "[page 1501]", "Words of page 1501"),
        "[offset=1502 continues]",
    ]
    assert "ends before offset 2001" in past and "2,000 pages" in past
    assert "you have not read it" in written


async def test_scanned_pages_reach_the_model_as_images(repo, results_of, model):
    scan = Image.new("RGB", (200, 300), "grey")
    scan.save(repo / "a.pdf", save_all=True, append_images=[scan] * 4)
    (page,) = await results_of(read("a.pdf"))
    assert "[page 3, as an image]\n[offset=4 continues]" in page
    assert len(model.last.images) == 3
    assert "▀" in previewed(repo / "a.pdf")


async def test_word_and_slides_keep_their_order_tables_and_notes(repo, results_of):
    word = docx.Document()
    word.add_heading("Plan", 2)
    for cell, text in zip(word.add_table(1, 2).rows[0].cells, "ab", strict=True):
        cell.text = text
    word.add_paragraph("Ship it", "List Bullet")
    word.save(repo / "a.docx")
    deck = pptx.Presentation()
    for title in ("One", "Two"):
        slide = deck.slides.add_slide(deck.slide_layouts[0])
        slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = title, "Smile"
    deck.save(repo / "a.pptx")
    text, slides = await results_of(together(read("a.docx"), read("a.pptx", offset=2)))
    assert text.splitlines()[1:] == ["## Plan", "a | b", "- Ship it"]
    assert slides.splitlines()[1:] == ["[slide 2]", "Two", "Notes: Smile"]


async def test_a_workbook_is_read_by_sheet_with_formulas_and_their_values(repo, results_of):
    with xlsxwriter.Workbook(repo / "a.xlsx") as book:
        book.add_worksheet("Sales").write_column(0, 0, range(5000))
        costs = book.add_worksheet("Costs")
        costs.write_row(2, 0, ["rent", 7])
        costs.write_formula(2, 2, "=B3*2", None, 14)
    first, second = await results_of(
        together(read("a.xlsx", limit=2), read("a.xlsx", offset=10_000_001))
    )
    assert "Sales (offset=1, 5000 rows), Costs (offset=10000001, 3 rows)" in first
    assert first.endswith("[sheet Sales]\n1\t0\n2\t1\n[offset=3 continues]")
    assert second.endswith("[sheet Costs]\n3\trent | 7 | 14 (=B3*2)")


async def test_archives_are_listed_and_not_extracted(repo, results_of):
    with zipfile.ZipFile(repo / "a.zip", "w") as archive:
        archive.writestr("../up\n.txt", "abc")
    with tarfile.open(repo / "a.tar.xz", "w:xz") as archive:
        for name in "abc":
            archive.addfile(tarfile.TarInfo(name))
    zipped, tarred = await results_of(together(read("a.zip"), read("a.tar.xz", offset=2, limit=1)))
    assert zipped.endswith("\n3\t../up\\n.txt")
    assert tarred.endswith("\n0\tb\n[offset=3 continues]")
    assert {path.name for path in repo.iterdir()} == {".git", "a.zip", "a.tar.xz"}


async def test_a_bad_document_is_a_clear_error_and_prints_nothing(repo, results_of, capfd):
    key = f"<{'ab' * 32}>"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O{key}/U{key}>>/ID[{key}{key}]"
    write_pdf(repo / "locked.pdf", ["Secret"], lock)
    (repo / "locked.xlsx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    (repo / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    (repo / "broken.tgz").write_bytes(b"")
    with zipfile.ZipFile(repo / "bomb.docx", "w") as bomb:
        bomb.writestr("word/document.xml", "x")
        bomb.infolist()[0].file_size = 200_000_000
    problems = {
        "locked.pdf": "is encrypted",
        "locked.xlsx": "is encrypted",
        "broken.pdf": "is broken",
        "broken.tgz": "is broken",
        "bomb.docx": "unpacks to 200,000,000 bytes",
    }
    results = await results_of(together(*map(read, problems)))
    for problem, result in zip(problems.values(), results, strict=True):
        assert problem in result
    assert capfd.readouterr() == ("", "")


async def test_a_slow_document_is_given_up(repo, results_of, monkeypatch):
    monkeypatch.setattr(documents, "SECONDS_ALLOWED", 0.001)
    write_pdf(repo / "a.pdf", ["Words"])
    assert "took over" in (await results_of(read("a.pdf")))[0]


async def test_without_the_extra_the_error_gives_the_command(repo, results_of, monkeypatch):
    (repo / "pypdfium2.py").write_text("raise ModuleNotFoundError")
    monkeypatch.setenv("PYTHONPATH", str(repo))
    write_pdf(repo / "a.pdf", ["Words"])
    assert "pip install '.[documents]'" in (await results_of(read("a.pdf")))[0]


@pytest.mark.parametrize("layout", [{"indent": 1, "ensure_ascii": False}, {}])
async def test_what_a_notebook_shows_can_be_quoted_to_edit(repo, results_of, layout):
    write_notebook(path := repo / "a.ipynb", **layout)
    before, old = path.read_text(), json.dumps('print("café")', **layout)[1:-1]
    page, written, _ = await results_of(
        read("a.ipynb"),
        call("write", path="a.ipynb", content="{}"),
        call("edit", path="a.ipynb", old_string=old, new_string="pass"),
    )
    assert old in page and "step 19" in page and "The end" in page
    assert "step 20" not in page and "QUJD" not in page
    assert "you have not read it" in written
    assert path.read_text() == before.replace(old, "pass")
    assert "[cell 2: markdown]" in previewed(path)


async def test_a_notebooks_hidden_output_can_be_read(repo, results_of):
    write_notebook(repo / "a.ipynb", indent=1)
    page, rest = await results_of(read("a.ipynb"), read("a.ipynb", offset=31, limit=80))
    assert "[output hidden: offset=31 limit=80 shows it]\n111\t" in page
    assert "step 20" in rest and "step 99" in rest


_ATOM = "ATOM      1  CA  ALA {}   1       0.000   0.000   0.000\n"
_GLTF = json.dumps({"asset": {"version": "2.0"}, "meshes": [{}, {}]}).encode()
_SHAPES = {
    "a.pdb": (
        (_ATOM.format("A") * 2 + _ATOM.format("B")).encode(),
        "3 atoms, 2 residues, 2 chains",
    ),
    "text.stl": (b"solid\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 2 3\n", "1 triangle\nSize: 1 by 2"),
    "binary.stl": (struct.pack("<80sI12fH", b"solid", 1, *range(12), 0), "Size: 6 by 6 by 6"),
    "a.obj": (b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "3 points, 1 face"),
    "a.gltf": (_GLTF, "meshes: 2"),
    "a.glb": (struct.pack("<4sIII4s", b"glTF", 2, 0, len(_GLTF), b"JSON") + _GLTF, "meshes: 2"),
    "compiled.obj": (bytes(range(256)), "Binary, 256 bytes."),
}


@pytest.mark.parametrize("name", _SHAPES)
def test_molecules_and_models_are_summarised(tmp_path, name):
    data, summary = _SHAPES[name]
    (tmp_path / name).write_bytes(data)
    assert summary in previewed(tmp_path / name)


@pytest.fixture
def sent(start, model):
    """Runs a message. Gives what the model was told, and the user's notices."""

    async def sent(text, *turns, inputs=(), **options):
        model.will(*turns, say("Done."))
        done = await (await start(**options)).run(text, inputs=inputs)
        return model.last.texts("user")[0], done

    return sent


async def test_mentions_attach_what_exists_after_the_users_words(repo, sent, model):
    (repo / "src").mkdir()
    for name in ("a.txt", "b c.txt", "src/d.txt", "fenced", "piped", "example.com"):
        (repo / name).write_text(f"Inside {name}")
    (repo / "large.txt").write_text("word " * 9000)
    Image.new("RGB", (9, 9)).save(repo / "e.png")
    (book := openpyxl.Workbook()).active.append(["Inside", "f"])
    book.save(repo / "f.xlsx")
    text = (
        'See (@a.txt), @"b c.txt", @src/, @large.txt, @f.xlsx and @e.png. Mail me@example.com '
        "about @property or @.\n```\n@fenced\n```\n<stdin>\n@piped\n</stdin>"
    )
    told, _ = await sent(text)
    assert told.startswith(text) and told.count("<attached") == 6
    for included in ("Inside a.txt", "Inside b c.txt", "\nd.txt\n", "Inside | f", "45,000 bytes"):
        assert included in told
    assert len(model.last.images) == 1


async def test_what_is_included_shares_one_budget(repo, sent):
    for n in range(9):
        (repo / f"{n}.txt").write_text("word " * 600)
    told, _ = await sent("Go.", inputs=[f"{n}.txt" for n in range(9)])
    assert told.count("<attached") == 9 and 3000 < len(told) < 17_000


async def test_an_input_from_outside_may_be_read_and_not_changed(tmp_path, sent, model):
    (folder := tmp_path / "outside").mkdir()
    (folder / "a.txt").write_text("Hello")
    change = call("write", path=str(folder / "a.txt"), content="x")
    _, done = await sent("Go.", read(folder / "a.txt"), change, inputs=[folder])
    assert done.status == "done"
    assert model.last.results[0] == "1\tHello" and "outside the workspace" in model.last.results[1]


async def test_a_mention_unlocks_nothing_private_or_wide(repo, home, sent):
    for path in (repo / ".env", repo / "denied.txt", diary := home.parent / "diary.txt"):
        path.write_text("Private")
    (repo / "link.txt").symlink_to(diary)
    (repo / "settings.txt").symlink_to(".env")
    text = "See @.env @settings.txt @denied.txt @link.txt @~ @/"
    told, done = await sent(text, read(diary), permissions={"deny": ["read(denied.txt)"]})
    assert told == text and done.status == "needs_approval"
    assert sum("is not attached" in notice for notice in done.notices) == 6


async def test_a_missing_input_or_an_unwanted_image_is_a_usage_error(repo, start_with, providers):
    Image.new("RGB", (9, 9)).save(repo / "a.png")
    providers["compatible"]["models"] = {"blind": {"vision": False}}
    session = await start_with("compatible:blind")
    with pytest.raises(UsageError, match="Give --input one that exists"):
        await session.run("Go.", inputs=["absent.txt"])
    with pytest.raises(UsageError, match="takes no images"):
        await session.run("See @a.png")


async def test_word_forms_merged_cells_and_exponents(repo, results_of):
    file = docx.Document()
    cells = file.add_table(rows=1, cols=3).rows[0].cells
    cells[0].merge(cells[1]).text = "wide"
    cells[2].paragraphs[0].add_run("10")
    cells[2].paragraphs[0].add_run("3").font.superscript = True
    control, content = map(docx.oxml.OxmlElement, ("w:sdt", "w:sdtContent"))
    cells[2]._tc.addprevious(control)
    control.append(content)
    content.append(cells[2]._tc)
    file.save(repo / "a.docx")
    assert "wide |  | 10^(3)" in (await results_of(read("a.docx")))[0]
