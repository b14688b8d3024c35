"""Speech with the real VAD and Whisper, through a build."""

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from sdmvsum_data.dataset.wer import word_error_rate
from sdmvsum_data.errors import UsageError
from sdmvsum_data.pretrained import hub
from sdmvsum_data.pretrained.compute import Compute
from sdmvsum_data.pretrained.speech.confirmation import is_speech
from sdmvsum_data.pretrained.speech.vad import Vad
from sdmvsum_data.pretrained.speech.whisper import Decoding, Whisper
from sdmvsum_data.pretrained.speech.windows import Piece, Window
from tests.building import DEMO, build, records, write_manifest
from tests.videos import RATE, load_sound, with_sound, write_video

NARRATION = load_sound(DEMO / "videos/morning.mp4")
CAT, COFFEE = NARRATION[: 5 * RATE], NARRATION[10 * RATE : 15 * RATE]
SMALL = {
    "speech.model": "openai/whisper-small",
    "translate.model": "openai/whisper-small",
    "precision": "auto",
}


def silence(seconds):
    return np.zeros(seconds * RATE, np.float32)


def grunt():
    """A falling "ah" of 0.4 s: pulses through three resonances."""
    times = np.arange(int(0.4 * RATE)) / RATE
    sound = np.diff(np.floor(np.cumsum(140 - 80 * times) / RATE), prepend=0)
    for hertz in (650, 1100, 2500):
        sound = lfilter([1], [1, -1.96 * np.cos(2 * np.pi * hertz / RATE), 0.96], sound)
    sound *= np.hanning(len(sound))
    return 0.3 * sound / np.abs(sound).max()


def transcribe(folder, settings):
    assert not build(folder, folder.parent / "out", settings).failed
    return records(folder.parent / "out")


@pytest.fixture(scope="module")
def narrated(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("narrated") / "videos"
    both = np.concatenate([CAT, COFFEE])
    with_sound(folder / "plain.mp4", both)
    with_sound(folder / "apart.mp4", np.concatenate([CAT, silence(20), COFFEE]))
    with_sound(folder / "quiet.mp4", np.concatenate([CAT, COFFEE / 300]))
    write_video(folder / "late.mp4", 16, fps=1, sound=[(5, both)])
    write_video(folder / "gap.mkv", 31, fps=1, sound=[(0, CAT), (25, COFFEE)], sound_codec="pcm_f32le")
    write_video(folder / "outlasts.mp4", 7, fps=1, sound=[(0, np.concatenate([both, CAT]))])
    with_sound(folder / "surround.mp4", np.outer([0, 0, 1, 0, 0, 0], both), layout="5.1")
    with_sound(folder / "one side.mp4", np.outer([0, 1], both), layout="stereo")
    phone = load_sound(folder / "plain.mp4", 8000)
    with_sound(folder / "phone.mp4", phone, sound_rate=8000)
    with_sound(folder / "silent.mp4", silence(5))
    with_sound(
        folder / "chord.mp4", np.sin(np.outer([220, 277, 330], np.arange(8 * RATE) / RATE * 6.283)).mean(0)
    )
    write_video(folder / "mute.mp4", 3)
    with_sound(folder / "grunt.mp4", np.concatenate([silence(1), grunt(), silence(2)]))
    return transcribe(folder, tiny | {"precision": "auto"})


@pytest.mark.parametrize(
    ("name", "starts"),
    [
        *((name, (0, 5)) for name in ("plain", "quiet", "surround", "one side", "phone", "outlasts")),
        ("apart", (0, 25)),
        ("gap", (0, 25)),
        ("late", (5, 10)),
    ],
)
def test_each_sentence_is_heard_at_its_time(narrated, name, starts):
    record = narrated[name]
    first, second = record.details.transcript
    assert ("green eyes" in first.text, "coffee" in second.text) == (True, True)
    for sentence, scene in zip((first, second), starts, strict=True):
        assert (sentence.language, sentence.english) == ("en", sentence.text)
        assert sentence.start == pytest.approx(scene + 0.5, abs=0.35)
        assert scene + 1.9 < sentence.end <= min(scene + 3.8, record.num_rows)
    aligned, embeddings = record.arrays["aligned_transcripts"], record.arrays["transcript_embeddings"]
    np.testing.assert_array_equal(aligned[[scene + 1 for scene in starts]], embeddings)
    assert not aligned[starts[0] + 4 : starts[1]].any()


@pytest.mark.parametrize("name", ["silent", "chord", "mute", "grunt"])
def test_no_speech_is_an_ordinary_result(narrated, name):
    arrays = narrated[name].arrays
    assert arrays["transcript_embeddings"].shape == (0, 16)
    assert arrays["transcript_timestamps"].shape == (0, 2)
    assert arrays["aligned_transcripts"].shape == arrays["video_embeddings"].shape
    assert not arrays["aligned_transcripts"].any()


def test_a_sound_without_words_is_recorded_as_rejected(narrated):
    [(start, end)] = narrated["grunt"].details.rejected_speech
    assert start < 1.2 < end
    assert narrated["plain"].details.rejected_speech == ()


def test_a_short_phrase_under_louder_music_is_transcribed(tiny, tmp_path):
    times, phrase = np.arange(6 * RATE) / RATE, COFFEE[int(0.4 * RATE) : int(2.3 * RATE)]
    tones = [np.sin(2 * np.pi * f * n * times) / n for f in (147, 220, 277, 330) for n in range(1, 9)]
    mixed = sum(tones) + np.random.default_rng(0).normal(0, 0.5, len(times))
    mixed *= 0.05 / mixed.std()
    mixed[2 * RATE : 2 * RATE + len(phrase)] += 0.035 * phrase / phrase.std()
    assert [segment.sure for segment in Vad().segments([mixed.astype(np.float32)])] == [False]
    with_sound(tmp_path / "videos/a.mkv", mixed, sound_codec="pcm_f32le")
    [sentence] = transcribe(tmp_path / "videos", tiny | SMALL)["a"].details.transcript
    assert "coffee" in sentence.text
    assert 1.5 < sentence.start < sentence.end < 4.5


@pytest.mark.parametrize(
    ("text", "log_probability", "no_speech", "language_probability", "expected"),
    [
        (" Over here!", -0.8, 0.2, 0.8, True),
        (" Hi!", -0.8, 0.2, 0.8, True),
        (" Over here!", -0.8, 0.2, 0.3, False),
        (" Over here!", -0.8, 0.7, 0.8, False),
        (" Thank you.", -0.7, 0, 0.7, False),
        (" Thank you.", -0.1, 0, 0.99, True),
        (" Thanks for watching!", -0.3, 0, 0.8, False),
        (" Ha ha, hahaha! Mmm.", -0.1, 0, 0.99, False),
        (" ¶¶", -0.1, 0, 0.99, False),
    ],
)
def test_whispers_evidence_decides_an_unsure_sound(
    text, log_probability, no_speech, language_probability, expected
):
    assert is_speech(Decoding([], text, log_probability, no_speech), language_probability) == expected


def test_the_vad_over_blocks_equals_sileros_own_loop():
    import silero_vad

    samples = NARRATION[: 512 * 250]
    expected = silero_vad.load_silero_vad().audio_forward(torch.from_numpy(samples), RATE)[0]
    np.testing.assert_allclose(Vad().probabilities(np.array_split(samples, 7))[:, 0], expected, atol=1e-4)


def test_loading_whisper_leaves_torch_its_threads():
    model, before = hub.pin("speech", "openai/whisper-tiny"), torch.get_num_threads()
    Whisper(model, hub.fetch("speech", model), Compute(torch.device("cpu"), exact=True))
    assert torch.get_num_threads() == before


def test_a_loop_is_dropped_and_flagged_and_its_neighbour_kept(tiny, tmp_path, monkeypatch):
    decode = Whisper.decode

    def looping(self, *arguments):
        loop = Decoding([0] * 50, " and so on," * 9, -0.1, 0)
        return [loop if "coffee" in result.text else result for result in decode(self, *arguments)]

    monkeypatch.setattr(Whisper, "decode", looping)
    with_sound(tmp_path / "videos/a.mp4", np.concatenate([CAT, COFFEE]))
    details = transcribe(tmp_path / "videos", tiny)["a"].details
    assert ["green eyes" in sentence.text for sentence in details.transcript] == [True]
    [(start, end)] = details.dropped_speech
    assert 5 < start < 6 < 7 < end < 9


def test_a_short_phrase_that_whisper_skips_is_transcribed_alone(tiny, tmp_path, monkeypatch):
    decode, phrase = Whisper.decode, COFFEE[int(0.4 * RATE) : int(2.0 * RATE)]

    def stopping_early(self, *arguments):
        def first_sentence(result):
            count = result.tokens.index(self._tokenizer.convert_tokens_to_ids(".")) + 1
            tokens = result.tokens[:count]
            return Decoding(tokens, self._tokenizer.decode(tokens), result.log_probability, 0)

        return [first_sentence(r) if "eyes." in r.text else r for r in decode(self, *arguments)]

    monkeypatch.setattr(Whisper, "decode", stopping_early)
    with_sound(tmp_path / "videos/a.mp4", np.concatenate([CAT, silence(3), phrase, silence(1)]))
    cat, coffee = transcribe(tmp_path / "videos", tiny)["a"].details.transcript
    assert "green eyes" in cat.text and "coffee" in coffee.text and coffee.start > 7.5


def test_words_are_not_spread_over_speech_that_whisper_skipped(tiny, tmp_path, monkeypatch):
    decode, character_times = Whisper.decode, Whisper.character_times
    late = Decoding([], " A cup of coffee stands on the table.", -0.1, 0)

    def skipping_the_cat(self, *arguments):
        return [late if "cat" in r.text and "coffee" in r.text else r for r in decode(self, *arguments)]

    def aligning(self, states, decoding, language, seconds):
        """After a skip, Whisper puts the first word at the window's start."""
        if decoding is late:
            return np.concatenate([[0, 0], np.linspace(seconds - 2.3, seconds - 0.2, len(late.text) - 1)])
        return character_times(self, states, decoding, language, seconds)

    monkeypatch.setattr(Whisper, "decode", skipping_the_cat)
    monkeypatch.setattr(Whisper, "character_times", aligning)
    with_sound(tmp_path / "videos/a.mp4", np.concatenate([CAT[: int(3.9 * RATE)], COFFEE]))
    manifest = write_manifest(tmp_path, {"video": "videos/a.mp4", "language": "en"})
    assert not build(manifest, tmp_path / "out", tiny).failed
    cat, coffee = records(tmp_path / "out")["a"].details.transcript
    assert "green eyes" in cat.text and "coffee" in coffee.text
    assert cat.start < 1 and cat.end <= coffee.start


def test_words_without_a_full_stop_do_not_stretch_over_a_pause():
    window = Window([Piece(1, silence(2)), Piece(23, silence(2))])
    text = " one two three four"
    sentences = window.sentences(text, np.interp(range(20), [0, 9, 19], [0.1, 2.1, 3.9]), "en")
    assert [(s.text, round(s.start), round(s.end)) for s in sentences] == [
        ("one two", 1, 3),
        ("three four", 23, 25),
    ]


def test_a_short_pause_ends_a_sentence_only_where_there_is_no_punctuation():
    window = Window([Piece(1, silence(2)), Piece(4, silence(2))])
    for text, count in ((" one two three four", 2), (" One two three fou.", 1)):
        assert len(window.sentences(text, np.interp(range(20), [0, 9, 19], [0.1, 2.1, 3.9]), "en")) == count


def subtitled(folder, name, *texts, **fields):
    write_video(folder / f"{name}.mp4", 9, fps=1)
    cues = (
        f"{n + 1}\n00:00:0{3 * n},000 --> 00:00:0{3 * n + 2},000\n{text}\n\n" for n, text in enumerate(texts)
    )
    (folder / f"{name}.srt").write_text("".join(cues), "utf-8")
    return {"video": f"{name}.mp4", "subtitles": f"{name}.srt", **fields}


def test_nllb_gets_each_sentence_alone_with_its_language(tiny, tmp_path):
    manifest = write_manifest(
        tmp_path,
        subtitled(tmp_path, "de", "Gift. Guten Morgen.", "Die Katze", "schläft.", language="de"),
        subtitled(tmp_path, "sv", "Gift.", language="Swedish"),
        subtitled(tmp_path, "zh", "你好。猫在睡觉。"),
        subtitled(tmp_path, "latin", "Gift.", language="la"),
        subtitled(tmp_path, "not in the model", "Gift.", language="fr"),
    )
    build(manifest, tmp_path / "out", tiny)
    built = records(tmp_path / "out")
    assert {name: [s.english for s in record.details.transcript] for name, record in built.items()} == {
        "de": ["Poison.", "Good morning.", "The cat sleeps."],
        "sv": ["Married."],
        "zh": ["Hello.", "The cat sleeps."],
        "latin": [None],
        "not in the model": [None],
    }
    np.testing.assert_allclose(built["de"].arrays["transcript_timestamps"][2], [3, 8])
    # The English is what is embedded, and text without any is kept but has no embedding.
    cats = [built[name].arrays["transcript_embeddings"][-1] for name in ("de", "zh")]
    np.testing.assert_allclose(*cats, atol=1e-5)
    assert built["latin"].details.transcript[0].text == "Gift."
    assert not built["latin"].arrays["aligned_transcripts"].any()


def test_subtitles_are_stored_as_typed(tiny, tmp_path):
    lines = ("1945. It ended in May.", r"The set {1, 2} is in C:\new\home", "Good **luck**")
    build(write_manifest(tmp_path, subtitled(tmp_path, "a", *lines, language="en")), tmp_path / "out", tiny)
    transcript = records(tmp_path / "out")["a"].details.transcript
    assert [sentence.text for sentence in transcript] == ["1945.", "It ended in May.", *lines[1:]]


def test_turbo_is_refused_as_a_translator(tiny, tmp_path):
    with pytest.raises(UsageError, match=r"translate\.model must be one of"):
        build(DEMO / "videos", tmp_path / "out", tiny | {"translate.model": "openai/whisper-large-v3-turbo"})


@pytest.fixture(scope="module")
def recorded(tiny, shared, tmp_path_factory):
    folder, media = tmp_path_factory.mktemp("recorded") / "videos", shared / "media"

    def joined(*patterns):
        return np.concatenate(
            [load_sound(path) for pattern in patterns for path in sorted(media.glob(pattern))]
        )

    with_sound(folder / "english.mp4", joined("speech/en/*.ogg"))
    with_sound(folder / "german.mp4", np.concatenate([silence(35), joined("speech/de/*001.ogg")]))
    with_sound(folder / "mixed.mp4", joined("*/en/*003.ogg", "*/de/*005.ogg", "*/es/*006.ogg", "*/zh/*.wav"))
    with_sound(folder / "radio.mp4", joined("hard/radio_short.mp3")[: 52 * RATE])
    with_sound(folder / "shouts.mp4", joined("film/*.mp4")[150 * RATE : 171 * RATE])
    for path in [*(media / "nospeech").iterdir(), media / "hard/laugh1.mp3"]:
        with_sound(folder / f"{path.stem}.mp4", load_sound(path))
    return {name: record.details.transcript for name, record in transcribe(folder, tiny | SMALL).items()}


def test_loud_and_quiet_speakers_are_all_heard(recorded, shared):
    reference = " ".join(path.read_text() for path in sorted(shared.glob("media/speech/en/*.txt")))
    assert word_error_rate(reference, " ".join(sentence.text for sentence in recorded["english"])) <= 0.08


def test_each_sentence_has_its_own_language_and_english(recorded):
    assert [sentence.language for sentence in recorded["mixed"]] == ["en", "de", "es", "zh"]
    assert "was necessary" in recorded["mixed"][1].english
    assert all(sentence.english.isascii() for sentence in recorded["mixed"])
    assert {sentence.language for sentence in recorded["german"]} == {"de"}
    assert recorded["german"][0].start > 35
    assert "water" in recorded["german"][0].english
    assert "dinosaur" in recorded["german"][-1].english


def test_shouts_over_an_orchestra_are_transcribed(recorded):
    [backup] = [sentence for sentence in recorded["shouts"] if "need backup" in sentence.text]
    assert 11 < backup.start < backup.end < 15
    assert "I just want" in recorded["shouts"][-1].text  # Its last word depends on the CPU's rounding.


def test_music_whales_and_laughter_are_not_speech(recorded):
    assert recorded["vibe_ace"] == recorded["humpback"] == recorded["laugh1"] == ()
    assert {sentence.language for sentence in recorded["radio"]} == {"fr"}
    assert recorded["radio"][0].start > 30
