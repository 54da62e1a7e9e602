import os

import pytest

from milterd.cli import COMMANDS
from milterd.errors import UsageError
from milterd.settings import load_settings
from tests.support.commands import milterd
from tests.support.mail import letter, make_maildir

SERVE = ["serve", "--socket", "unix:m.sock"]


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ([*SERVE, "--no-store"], "choose --tag-for"),
        ([*SERVE, "--tag-for", "all"], "--store DIR"),
        ([*SERVE, "--tag-for", "all", "--no-store", "--model", "typo.toml"], "milterd-train"),
        ([*SERVE, "--config", "typo.toml"], "unknown key 'tag_fro'"),
        ([*SERVE, "--workers", "0"], "workers"),
        (["serve", "--socket", "m.sock", "--tag-for", "all", "--no-store"], "unix:PATH"),
        (["replay", "inbox", "--store", "inbox/store"], "feed on itself"),
        (["watch", "inbox", "--no-store", "--out", "inbox/.Tagged"], "feed on itself"),
        (["watch", ".", "--no-store"], "not a Maildir"),
        (["list", "--store", "inbox"], "not a store"),
        (["score", "inbox", "--prior", "5"], "0.05"),
        (["score", "missing"], "no such file"),
    ],
)
def test_wrong_usage_gets_one_line_and_writes_nothing(tmp_path, arguments, cure):
    make_maildir(tmp_path / "inbox")
    (tmp_path / "typo.toml").write_text('tag_fro = "all"')
    before = set(tmp_path.rglob("*"))
    (line,) = milterd(*arguments, status=2, cwd=tmp_path).stderr.splitlines()
    assert cure in line
    assert set(tmp_path.rglob("*")) == before


def test_help_names_every_command():
    assert set(COMMANDS) <= set(milterd("--help").stdout.split())


def test_options_override_the_file_and_its_paths_count_from_it(tmp_path):
    config = tmp_path / "milterd.toml"
    text = 'Tag-For = ["a@example.test"]\r\nstore = "case"\r\nmodel = "spam"\r\nworkers = 3\r\n'
    config.write_text(text, encoding="utf-8-sig")
    settings = load_settings(config, workers=1, out=None, no_store=False)
    assert (settings.tag_for, settings.model, settings.workers) == (["a@example.test"], "spam", 1)
    assert settings.store == str(tmp_path / "case")
    assert load_settings(config, no_store=True).store is None


def test_a_terminal_that_lacks_a_character_gets_a_question_mark():
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    done = milterd("score", "-", input=letter("Café 日本"), text=False, env=latin)
    assert b"Caf\xe9 ??" in done.stdout


def test_a_socket_counts_from_the_file_too_and_no_path_may_be_empty(tmp_path):
    config = tmp_path / "milterd.toml"
    config.write_text('socket = "unix:m.sock"')
    assert load_settings(config).socket == f"unix:{tmp_path}/m.sock"
    config.write_text('out = ""')
    with pytest.raises(UsageError, match="a path is empty"):
        load_settings(config)


def test_a_closed_standard_output_is_no_error():
    milterd("--version", preexec_fn=lambda: os.close(1))
