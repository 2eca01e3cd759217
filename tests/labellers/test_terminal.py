import re

from tests.labellers.exchange import request
from tests.labellers.screen import Terminal


def test_answer_skip_and_undo(exchange):
    expired, answered = request(0, seconds=-10), request(1)
    exchange.ask(expired, answered, b"not a request", request(2), request(2), request(3))
    exchange.send("answers", {"request_id": "r1", "label": "keep"})
    with Terminal(exchange.flags, "ann") as ann:
        ann.sees("review number 2.", "[1] keep", "[2] return", "2 open")
        ann.press("u")
        ann.sees("nothing to undo")
        ann.press("\x1b[200~1\x1b[201~x92")  # only the last key means anything
        ann.sees("review number 3.")
        ann.press("s")
        ann.sees("Waiting for requests", "2 answered")
        ann.press("u")
        ann.sees("review number 3.", 'You chose "skip"')
        ann.press("u")
        ann.sees("review number 2.", 'You chose "return"')
        ann.press("1")
        ann.sees('Sent "keep"', "Waiting for requests")
        exchange.ask(request(2), request(4))
        ann.sees("review number 4.")
        ann.press("u")
        ann.sees("review number 3.")
        ann.press("\x1b")
        ann.sees("review number 4.")
        assert ann.quit("2q") == 0
    assert exchange.answers()[1:] == [
        ("r2", "return", "ann"),
        ("r3", None, "ann"),
        ("r2", "keep", "ann"),
        ("r4", "return", "ann"),
    ]


def test_two_people_share_the_work_and_a_repeat_reaches_the_other(exchange):
    exchange.ask(request(1), request(2))
    with Terminal(exchange.flags, "ann") as ann, Terminal(exchange.flags, "bob") as bob:
        hers, his = (re.search(r"number (\d)", one.sees("review"))[1] for one in (ann, bob))
        assert {hers, his} == {"1", "2"}
        ann.press("1")
        ann.sees("Waiting for requests")
        again = {"event_id": f"e{hers}", "round": 2, "exclude_labellers": ("ann",)}
        exchange.ask(request(3, **again), request(4))
        ann.sees("review number 4.")
        bob.press("2")
        bob.sees("review number 3.")
        assert ann.quit("\x03") == 0  # she leaves number 4 to him
        bob.press("2")
        bob.sees("review number 4.")
    assert exchange.answers() == [
        (f"r{hers}", "keep", "ann"),
        (f"r{his}", "return", "bob"),
        ("r3", "return", "bob"),
    ]


def test_escape_codes_and_markup_stay_text(exchange):
    codes = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e[bold]<b>x</b>\rend"
    event = {"na\x1b[5mme": codes, "wide": "日本語", "more": {"stars": [1, "\x9b"]}}
    exchange.ask(request(1, event=event, classes=("\x1b]0;class\x07", "b")))
    with Terminal(exchange.flags, "ann") as ann:
        ann.sees(
            r"\x1b]0;title\x07\x1b[2J\x9b31m\u202e[bold]<b>x</b>\rend",
            r"na\x1b[5mme",
            r"[1] \x1b]0;class\x07",
            "日本語",
            "more.stars",
        )
        ann.press("1")
        ann.sees(r'Sent "\x1b]0;class\x07"')
        assert not re.search("\x1b]0;|\x1b\\[5m|\x07|\x9b|\u202e", ann.raw.decode())
        assert ann.screen.title == ""
    assert exchange.answers() == [("r1", "\x1b]0;class\x07", "ann")]


def test_many_classes_and_long_events(exchange):
    classes = (*(f"queue {number}" for number in range(1, 299)), "squid", "Quit")
    long = {"text": " ".join(f"word{number}" for number in range(300))}
    exchange.ask(request(1, classes=classes, event=long), request(2, classes=classes))
    with Terminal(exchange.flags, "ann") as ann:
        assert "word299" not in ann.sees("word0 ", "more lines", "more: type / to search")
        ann.child.setwinsize(12, 2)
        ann.sees("── ")
        ann.child.setwinsize(24, 80)
        ann.sees("─" * 80, "word0 ")
        ann.press(" " * 5)
        ann.sees("word299")
        ann.press("125\x7f\r")
        ann.sees("review number 2.")
        ann.press("/qui")
        ann.sees("[300] Quit", "[299] squid")
        ann.press("\r")
        ann.sees("2 answered")
    assert exchange.answers() == [("r1", "queue 12", "ann"), ("r2", "Quit", "ann")]
