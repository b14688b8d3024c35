import pytest

from sdmvsum_data.errors import UsageError
from sdmvsum_data.settings import parse_assignments, read_config, resolve
from sdmvsum_data.text import is_loop, split_sentences, without_fragment


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Dr. Lee runs 3.5 km. He\nrests.", ["Dr. Lee runs 3.5 km.", "He rests."]),
        (
            "### Scenery\n\n- **Sky:** blue\n- A field. Cows.\n\n---",
            ["Scenery", "Sky: blue", "A field.", "Cows."],
        ),
        ("1. A dog\n2. A cat", ["A dog", "A cat"]),
        ("你好。我很好！", ["你好。", "我很好！"]),
        (" ... ", []),
    ],
)
def test_sentences(text, sentences):
    assert split_sentences(text) == sentences


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("A man runs. He wears a", "A man runs."),
        ("A man runs. He stops.", "A man runs. He stops."),
        ("A man runs and", "A man runs and"),
        ('He says "go." Then', 'He says "go."'),
        ("A park.\n\n**People:**\n- A man in", "A park."),
        ("A park:\n1. A dog.\n2.", "A park:\n1. A dog."),
        ("Seen:\n- a red dog\n- a blue cat\n- a gre", "Seen:\n- a red dog\n- a blue cat"),
    ],
)
def test_a_stopped_script_loses_only_its_fragment(text, kept):
    assert without_fragment(text) == kept


def test_loops():
    assert is_loop("And then he left. " + "Thank you. " * 6)
    assert is_loop("1234" * 30)
    assert not is_loop("No, no, no, no, no. That is not what I said, and you know it.")
    assert not is_loop("यह एक सामान्य वाक्य है जिसमें कोई दोहराव नहीं है और यह काफ़ी लंबा भी है ताकि परीक्षण सही हो।")


def test_an_unknown_setting_suggests_the_nearest():
    with pytest.raises(UsageError, match=r"Did you mean scripts\.prompt\?"):
        resolve(None, {"script.promt": "x"})


def test_values_are_read_by_their_settings_type():
    settings = resolve(None, parse_assignments(["scripts.prompt=007 = yes", "shard_size=7", "extras=audio"]))
    assert (settings.scripts.prompt, settings.shard_size, settings.extras) == ("007 = yes", 7, ("audio",))
    with pytest.raises(UsageError, match="shard_size"):
        resolve(None, {"shard_size": "0"})


def test_recorded_settings_last_until_they_are_changed(tmp_path):
    (tmp_path / "c.toml").write_text('\ufeffprofile = "small"\n[speech]\nmodel = "mine"\n', "utf-8")
    recorded = resolve(None, read_config(tmp_path / "c.toml") | {"scripts.prompt": "why"})
    assert "siglip" in recorded.encoder.model
    assert resolve(recorded, {}) == resolve(recorded, {"profile": "small"}) == recorded
    paper = resolve(recorded, {"profile": "paper"})
    assert (paper.speech.model, paper.scripts.prompt) == ("openai/whisper-large-v3-turbo", "why")


def test_an_endpoint_with_a_password_is_refused_without_repeating_it():
    with pytest.raises(UsageError, match="SDMVSUM_API_KEY") as error:
        resolve(None, {"scripts.endpoint": "http://me:hunter2@localhost/v1"})
    assert "hunter2" not in str(error.value)
