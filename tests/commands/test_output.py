"""How help and results read: at 80 columns, in a pipe and in a log file."""

import io
import shlex

import pytest
import typer
from rich.console import Console

from pcnet_cli.commands import display
from pcnet_cli.commands.help import examples
from pcnet_cli.main import app
from tests.scenes import TILE

PCNET = typer.main.get_command(app)


@pytest.fixture
def terminal(monkeypatch):
    console = Console(file=io.StringIO(), force_terminal=True, width=40, color_system=None, markup=False)
    monkeypatch.setattr(display.notices, "console", console)
    return console.file


@pytest.mark.parametrize("name", ["", *PCNET.commands])
def test_every_help_fits_80_columns_and_has_examples_that_parse(pcnet, name):
    shown, listed = pcnet(*name.split(), "--help").out, examples(PCNET.commands.get(name, PCNET))
    assert all(len(line) <= 80 and line == line.rstrip() for line in shown.splitlines())
    assert listed and all(f"\n  {line}\n" in shown for line in listed)
    for _, command, *words in map(shlex.split, listed):
        PCNET.commands[command].make_context(command, words)


def test_a_pipe_gets_no_padding_and_no_control_codes(pcnet):
    for done in (pcnet("info", TILE), pcnet("prepare", "shapenet"), pcnet("predict", TILE, "-o", "out.las")):
        text = f"{done.out}{done.err}"
        assert done.out.startswith("Class ") and "\n\n\n" not in text
        assert all(line == line.rstrip() and line.isprintable() for line in text.split("\n"))


def test_a_pipe_gets_wide_tables_whole(capsys):
    display.show_table("Class", {"n" * 100: {"points": 123_456_789}})
    assert capsys.readouterr().out.splitlines()[2].split() == ["n" * 100, "123,456,789"]


def test_a_terminal_gets_messages_wrapped_between_words_but_not_within_commands(terminal):
    display.say("There is no dataset in some-long-folder-name. Make one with `pcnet prepare scans FOLDER`.")
    display.say(hint := "Next: pcnet predict YOUR-SCAN.laz -o labels.laz")
    assert terminal.getvalue().splitlines() == [
        "There is no dataset in",
        "some-long-folder-name. Make one with",
        "`pcnet prepare scans FOLDER`.",
        hint,
    ]


def test_long_work_leaves_signs_of_progress_in_a_log(pcnet, monkeypatch):
    assert "%" not in pcnet("predict", TILE, "-o", "short.las").err
    monkeypatch.setattr(display, "SECONDS_BETWEEN_REPORTS", 0)
    assert "Labelling: 100% after 0:0" in pcnet("predict", TILE, "-o", "long.las").err
    pcnet("prepare", "shapes")
    assert pcnet("train", "psicnn", "--epochs", 3, "--set", "validation=false").err.count("samples/s") >= 3


@pytest.mark.parametrize(
    ("word", "on_windows", "elsewhere"),
    [
        ("tile.laz", "tile.laz", "tile.laz"),
        (r"C:\scans\tile.laz", r"C:\scans\tile.laz", r"'C:\scans\tile.laz'"),
        ("north & south.laz", '"north & south.laz"', "'north & south.laz'"),
    ],
)
def test_hints_are_quoted_for_the_system(word, on_windows, elsewhere):
    assert (display.quoted(word, "win32"), display.quoted(word, "linux")) == (on_windows, elsewhere)
