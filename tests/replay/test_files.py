"""A file as people save it gives the clean file's rows, or a message with the line and cause."""

import gzip
import json
import unicodedata

import pytest

from streamal.errors import StreamalError
from streamal.replay.files import MAX_LINE_CHARACTERS
from streamal.replay.rows import RowFile
from streamal.settings.loading import make_settings

HEADER = ["id", "title.text", "body.text", "body.stars", "body.price", "body.new", "label"]
CELLS = [
    ["r1", "Runs small", 'Nice, but "tight"; sad', "2", "19.5", "true", "return"],
    ["r2", "Café chic", "Fits\nwell", "5", "1204.25", "false", "keep"],
    ["r3", "10", "Fine", "4", "", "true", "keep"],
    ["r4", "Bad", "", "1", "-3.125", "false", "return"],
]
BODIES = [
    {"text": 'Nice, but "tight"; sad', "stars": 2, "price": 19.5, "new": True},
    {"text": "Fits\nwell", "stars": 5, "price": 1204.25, "new": False},
    {"text": "Fine", "stars": 4, "new": True},
    {"stars": 1, "price": -3.125, "new": False},
]
OBJECTS = [
    {"id": cells[0], "views": {"title": {"text": cells[1]}, "body": body}, "label": cells[-1]}
    for cells, body in zip(CELLS, BODIES, strict=True)
]
JSONL = "".join(json.dumps(row) + "\n" for row in OBJECTS)


def table(separator=",", header=HEADER, cells=CELLS, end="", change=str):
    def quote(cell):
        return '"' + cell.replace('"', '""') + '"' if set(cell) & {*separator[0], *'"\n'} else cell

    rows = [header, *([change(cell) for cell in row] for row in cells)]
    return "".join(separator.join(map(quote, row)) + end + "\n" for row in rows)


def with_prices(*prices):
    return [[*row[:4], price, *row[5:]] for row, price in zip(CELLS, prices, strict=True)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.csv", settings=None, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        made = make_settings({"classes": ["a", "b"], "budget": 1, **(settings or {})})
        file = RowFile(path, made, **options)
        read.notes = file.notes
        return list(file)

    return read


def plain(rows):
    return [{"id": r.event.id, "views": r.event.views, "label": r.label} for r in rows]


SAVED = {
    "clean.csv": table(),
    "capitals.CSV": table(),
    "no extension": table(),
    "gzipped.csv.gz": gzip.compress(table().encode()),
    "byte-order mark.csv": "\ufeff" + table(),
    "crlf.csv": table().replace("\n", "\r\n"),
    "cr.csv": table().replace("\n", "\r"),
    "no last line end.csv": table().rstrip(),
    "tabs.tsv": table("\t"),
    "bars.txt": table("|"),
    "semicolons.csv": table(";"),
    "decimal commas.csv": table(";", cells=with_prices("19,5", "1204,25", "", "-3,125")),
    "thousands points.csv": table(";", cells=with_prices("19,5", "1.204,25", "", "-3,125")),
    "thousands commas.csv": table(cells=with_prices("19.5", "1,204.25", "", "-3.125")),
    "spaces.csv": table(";", cells=with_prices("19,5", "1\u00a0204,25", "", "\u22123,125")),
    "exponents.csv": table(cells=with_prices("1.95E+01", "1.20425e3", "#N/A", "-3.125")),
    "title.csv": "Reviews, March\n\n" + table(),
    "padded title.csv": "Reviews;;;;;;\n;;;;;;\nLabel;final;;;;;\n" + table(";"),
    "sep line.csv": "sep=;\n" + table(";"),
    "empty rows.csv": table().replace("\nr3", "\n\n,,,,,,\n  \nr3") + ",,,,,,\n\n",
    "upper header.csv": table(header=[name.upper() for name in HEADER]),
    "title header.csv": table(header=[name.title() + " " for name in HEADER]),
    "spreadsheet booleans.csv": table().replace("true", "TRUE").replace("false", "FALSE"),
    "space after separator.csv": table(", "),
    "trailing separator.csv": table(end=","),
    "reversed.csv": table(header=HEADER[::-1], cells=[row[::-1] for row in CELLS]),
    "pandas index.csv": table(header=["", *HEADER], cells=[["0", *row] for row in CELLS]),
    "pandas normalised.csv": table(header=[f"views.{n}" if "." in n else n for n in HEADER]),
    "joined.csv": table(cells=CELLS[:2]) + table(cells=CELLS[2:]),
    "decomposed.csv": unicodedata.normalize("NFD", table()),
    "clean.jsonl": JSONL,
    "misnamed.csv": JSONL,
    "windows.JSONL": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "gzipped.jsonl.gz": gzip.compress(JSONL.encode()),
    "nan.jsonl": JSONL.replace('"stars": 4', '"stars": 4.0, "price": NaN'),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_form_gives_the_clean_rows(read, name):
    assert plain(read(SAVED[name], name)) == OBJECTS
    assert read.notes == []


REFUSED = {
    "line 3: '1,204' in the column 'body.price' could be 1204 or 1.204": table(
        ";", cells=with_prices("19", "1,204", "", "3")
    ),
    "line 6: '3,5' in the column 'body.price' has another decimal mark": table(
        cells=with_prices("19.5", "1.25", "", "3,5")
    ),
    "line 2: 'about 19' in the column 'body.price' is not a number": table(
        cells=with_prices("about 19", "2", "3", "4")
    ),
    "line 5: 8 cells, where the header has 7; put quotes": table().replace("Fine", "Fine, thanks"),
    "line 6: 2 cells, where the header has 7": table().partition("Bad")[0] + "Ba",
    "line 6: a quote is not closed": table().replace("Bad", '"Bad'),
    "line 3: not UTF-8": table().encode("cp1252"),
    "line 1: not UTF-8": table().encode("utf-16"),
    "line 1: the columns 4 and 5 are both called": table().replace("body.price", "body.stars"),
    "the gzip file is damaged or cut short": gzip.compress(table().encode())[:-20],
    "is empty": "\n \n",
    "is one JSON array": json.dumps(OBJECTS, indent=1),
    "line 2: not one whole JSON object": JSONL.replace('"r2",', '"r2",,'),
    "line 1: not one whole JSON object": "```json\n" + JSONL,
    "line 5: nested too deeply": JSONL + "[" * 100_000,
    "line 5: longer than": JSONL + "x" * MAX_LINE_CHARACTERS,
    "line 5: the view 'other' is not one of": JSONL + '{"views": {"other": "x"}}',
    "line 1: a label must be": JSONL.replace('"return"', '["return"]'),
    'line 1: write "answers" as': JSONL.replace('"label": "return"', '"answers": ["return"]'),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_cannot_be_read_for_sure_names_the_line_and_cause(read, message):
    with pytest.raises(StreamalError) as caught:
        read(REFUSED[message], "rows.jsonl" if "JSON" in message else "rows.csv")
    assert message in str(caught.value)


def test_another_column_settles_what_a_comma_means(read):
    rows = read("id;a.x;b.y\n1;1,204;0,5\n")
    assert rows[0].event.views == {"a": {"x": 1.204}, "b": {"y": 0.5}}


def test_a_long_column_is_judged_to_its_end(read, monkeypatch):
    monkeypatch.setattr("streamal.replay.tables._SURVEY_CHARACTERS", 20)
    start = "a.x,b.y\n" + "0.5,-2\n" * 30
    assert read(start + '"1,204.5",NA\n')[-1].event.views == {"a": {"x": 1204.5}}
    for cell in ("1;2", "1_0", "inf0"):
        with pytest.raises(StreamalError, match=f"line 32: '{cell}'"):
            read(f"{start}{cell},1\n")


def test_codes_keep_their_zeros_and_a_header_may_give_a_type(read):
    rows = read("id,a.zip,b.size:category\n007,01234,36\n008,90210,38\n009,10001,XL\n")
    assert rows[0].event.id == "007"
    assert [row.event.views["a"]["zip"] for row in rows] == ["01234", "90210", "10001"]
    assert [row.event.views["b"]["size"] for row in rows] == ["36", "38", "XL"]


def test_whole_views_and_arrays_have_columns_too(read):
    assert read("id,title,v.1,v.0\n1,Hello,2.5,1\n")[0].event.views == {
        "title": "Hello",
        "v": [1, 2.5],
    }
    assert read('id,views.a,views.b\n1,Hi,"[1, 2]"\n')[0].event.views == {"a": "Hi", "b": [1, 2]}


def test_columns_that_are_left_out_or_read_as_text_are_named(read):
    read("id,a.weight,b.x,email,label\n1,3 kg,1,a@example.com,yes\n")
    assert "'email'" in read.notes[0]
    assert "'a.weight' is read as text" in read.notes[1]


FLAT = "Review_ID,Summary,Text,Customer.Country,Email,Verdict\n7,Nice,Fits,NL,a@example.com,keep\n"
MAPPING = {"views": {"t": ["summary"], "b": ["text", "customer.country"]}, "id_field": "review_id"}


def test_flat_columns_and_nested_json_map_to_the_same_event(read):
    nested = {"review_id": 7, "summary": "Nice", "text": "Fits", "customer": {"country": "NL"}}
    lines = json.dumps({**nested, "verdict": "keep"})
    views = {"t": {"summary": "Nice"}, "b": {"text": "Fits", "customer.country": "NL"}}
    for content in (FLAT, lines):
        rows = read(content, settings=MAPPING, label_field="verdict")
        assert plain(rows) == [{"id": "7", "views": views, "label": "keep"}]


def test_a_row_whose_fields_are_all_empty_is_still_a_row(read):
    assert read(FLAT + "8,,,,,keep\n", settings=MAPPING)[1].event.views == {}


@pytest.mark.parametrize(
    "content",
    [
        "id,summary,text,label\n1,a,b,c\n",
        "Review ID,shopId,summary,text,label\n1,2,a,b,c\n",
        '{"id": 1, "summary": "a", "text": "b", "label": "c"}',
    ],
)
def test_flat_rows_with_no_settings_show_what_to_write(read, content):
    with pytest.raises(StreamalError) as caught:
        read(content)
    assert "--view a=summary --view b=text" in str(caught.value)
    assert '[views]  a = ["summary"]  b = ["text"]' in str(caught.value)


def test_a_misspelt_field_is_reported(read):
    settings = {"views": {"t": ["sumary"], "b": ["text"]}}
    with pytest.raises(StreamalError, match="no field 'sumary'; did you mean 'Summary'"):
        read(FLAT, settings=settings)
    read('{"summary": "a", "text": "b"}', settings=settings)
    assert read.notes == ["the field 'sumary' is missing or empty in every row"]


def test_numbers_in_quotes_are_reported(read):
    read(JSONL.replace("19.5", '"19.5"').replace("1204.25", '"1204.25"'))
    assert ["'price:number'" in note for note in read.notes] == [True]


def test_capitals_that_are_spelling_and_not_style_are_kept(read):
    assert read("id,A.V1,B.wordCount\n1,2,3\n")[0].event.views == {
        "A": {"V1": 2},
        "B": {"wordCount": 3},
    }
    assert read("ID,A.V1\n1,2\n", view_names=["A", "B"])[0].event.views == {"A": {"V1": 2}}


def test_bad_rows_can_be_left_out(read):
    bad = []
    rows = read(JSONL.replace('"r2",', '"r2",,'), on_bad=bad.append)
    assert [row.event.id for row in rows] == ["r1", "r3", "r4"]
    assert ["line 2" in str(error) for error in bad] == [True]


def test_votes_come_from_either_form(read):
    rows = read(
        'a.x,b.y,label,labeller,answers\n1,2,1.0,ann,\n3,4,,,"[[""bo"", true], [7, null]]"\n5,6,,,'
    )
    assert [row.votes for row in rows] == [[("ann", "1")], [("bo", "true")], []]
    assert [row.event.id for row in rows] == ["row-1", "row-2", "row-3"]


def test_content_ids_ignore_the_format_and_the_place(read):
    lines = '{"views": {"a": {"x": 5}}}\n{"views": {"b": {"y": 2.0}, "a": {"x": 1}}}'
    first, second = (row.event.id for row in read(lines, content_ids=True))
    assert first != second == read("a.x,b.y\n1,2\n", content_ids=True)[0].event.id


def test_no_example_is_given_that_may_have_the_label_in_a_view(read):
    with pytest.raises(StreamalError, match="only 'a', 'b', 'Verdict'; name the label's") as caught:
        read("a,b,Verdict\n1,2,keep\n")
    assert str(caught.value).count("Verdict") == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,Verdict\n1,2,keep\n", "no field 'label', only 'a', 'b', 'Verdict'"),
        ('{"a": 1, "b": 2, "Label": "keep"}', "no field 'label', only 'a', 'b', 'Label'"),
        ("a,b,Label\n1,2,\n", "'label' holds no label"),
        ('{"a": 1, "b": 2, "label": null}', "'label' holds no label"),
    ],
)
def test_a_file_with_no_labels_says_what_it_has(read, content, message):
    settings = {"views": {"x": ["a"], "y": ["b"]}}
    assert len(read(content, settings=settings)) == 1
    with pytest.raises(StreamalError, match=message):
        read(content, settings=settings, needs_labels=True)


@pytest.mark.parametrize(
    "date", ["2026-03-09", "09/03/2026", "3/9/26", "9.3.2026", "9 Mar 2026", "2026-03-09T10:00:00Z"]
)
def test_dates_are_text_and_a_note_says_so(read, date):
    (row,) = read(f"x.day,y.version\n{date},1.2.3\n")
    assert row.event.views["x"] == {"day": date}
    assert [note.split(" are ")[0] for note in read.notes] == ["the dates of 'day'"]
    read(f"a,b\n{date},1\n", settings={"views": {"x": ["a:category"], "y": ["b"]}})
    assert read.notes == []


def test_a_header_alone_is_noted(read):
    assert read(table(cells=[])) == []
    assert "there are no rows" in read.notes[0]


def test_utf16_with_no_mark_is_named(read):
    with pytest.raises(StreamalError, match="line 1: not UTF-8"):
        read("x.a,y.a\n1,2\n".encode("utf-16-le"))
