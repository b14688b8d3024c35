"""Choosing on made-up embeddings: subject k is axis k, and the unrelated sentences point anywhere."""

from dataclasses import replace

import numpy as np
import pytest

from sdmvsum_data.dataset.schema import Details, Record
from sdmvsum_data.records import Sentence
from sdmvsum_data.timeline import align
from sdmvsum_model.scoring.base import Scorer
from sdmvsum_model.scoring.similarity import SimilarityScorer
from sdmvsum_model.summarize.choosing import choose
from sdmvsum_model.summarize.cut_points import INSIDE_SENTENCE, cut_points
from sdmvsum_model.summarize.matching import EmbeddedScript

AXES = np.eye(128)
TITLE = 100


def script(*subjects):
    unrelated = np.random.default_rng(0).normal(size=(200, 128))
    return EmbeddedScript(tuple(map(str, subjects)), AXES[list(subjects)], unrelated, AXES[[TITLE]])


def video(*scenes, speech=()):
    """A scene is (subject, seconds) or (subject, seconds, cosine). Speech is (subject, start, end)."""
    rows, shots = [], []
    for number, (subject, seconds, *cosine) in enumerate(scenes):
        cosine = cosine[0] if cosine else 0.6
        shots.append(len(rows))
        rows += [cosine * AXES[subject] + np.sqrt(1 - cosine**2) * AXES[127 - number % 20]] * seconds
    times, said = np.array([s[1:] for s in speech], float).reshape(-1, 2), AXES[[s[0] for s in speech]]
    arrays = {
        "video_embeddings": np.array(rows),
        "brightness": np.full(len(rows), 0.5),
        "transcript_embeddings": said,
        "transcript_timestamps": times,
        "aligned_transcripts": align(times, said, len(rows)),
    }
    transcript = [Sentence(start=a, end=b, text="Words.", language="en", english="Words.") for a, b in times]
    details = Details(
        duration_seconds=len(rows), has_audio=True, file_digest="", shots=shots, transcript=transcript
    )
    return Record("a", arrays, details)


def segments(record, subjects, budget, scorer=None, **options):
    summary = choose(record, script(*subjects), scorer or SimilarityScorer(), budget, **options)
    return [sentence.segments for sentence in summary.sentences]


def seconds(spans):
    return sum(end - start for start, end in spans)


def test_each_sentence_gets_its_share_however_strong_the_others_are():
    record = video((0, 10, 0.4), (1, 10, 0.5), (2, 10, 0.9), (3, 10, 0.9))
    for scene, [(start, end)] in enumerate(segments(record, range(4), "12s")):
        assert 10 * scene <= start < end <= 10 * scene + 10
        assert end - start == 3


def test_what_one_sentence_cannot_use_goes_to_the_others_and_never_to_filler():
    record = video((9, 20), (0, 3), (9, 20), (1, 20), (9, 20))
    first, second = segments(record, [0, 1], "16s")
    assert (first, seconds(second)) == ([(20, 23)], 13)
    assert segments(record, [0, 1], "100%") == [[(20, 23)], [(43, 63)]]


def test_the_best_moment_comes_first():
    record = video((0, 20, 0.55), (9, 10), (0, 3, 0.6), (9, 10))
    assert segments(record, [0], "3s") == [[(30, 33)]]


def test_frames_are_ranked_by_their_cosine_and_not_by_how_little_else_they_match():
    record, plain = video((0, 5, 0.6), (9, 5), (0, 5, 0.5)), script(0)
    plain.unrelated[:, 125] = 0  # The last scene's other axis. Unrelated sentences now hardly vary there.
    assert choose(record, plain, SimilarityScorer(), "3s").segments[0][1] <= 5


def test_places_that_match_about_as_well_are_all_shown():
    record = video((0, 4, 0.6), (9, 10), (0, 2, 0.545), (8, 10), (0, 2, 0.3), (7, 10))
    assert segments(record, [0], "100%") == [[(0, 4), (14, 16)]]


def test_a_sentence_that_hesitates_is_not_cut_in_its_pause():
    record = video((0, 12), speech=[(7, 1, 3), (8, 4, 6)])
    first, second = record.details.transcript
    costs = []
    for text in ("We have room.", "We have room for..."):
        details = record.details.model_copy(
            update={"transcript": [first.model_copy(update={"text": text}), second]}
        )
        costs.append(cut_points(details, np.array([0, 3.5, 12]), np.zeros(0), np.ones(3)).end_costs[1])
    assert costs[0] < INSIDE_SENTENCE < costs[1]


def test_an_absent_subject_is_named_and_gets_no_time():
    summary = choose(video((0, 10), (5, 10, 0.15)), script(0, 5), SimilarityScorer(), "100%")
    assert [(s.matched, s.segments) for s in summary.sentences] == [(True, [(0, 10)]), (False, [])]
    assert choose(video((0, 10)), script(5), SimilarityScorer()).segments == []


def test_a_frame_that_is_close_to_every_text_matches_nothing():
    record, plain = video((0, 10), (1, 10)), script(5)
    hub = EmbeddedScript(
        ("5",), plain.embeddings + AXES[1], plain.unrelated / 128**0.5 + AXES[1], plain.titles
    )
    assert not choose(record, hub, SimilarityScorer()).sentences[0].matched


def test_credits_and_black_lose_to_the_film_unless_asked_for():
    record = video((0, 5, 0.45), (9, 5), (0, 5), (0, 5))
    record.arrays["video_embeddings"][10:15] = 0.5 * AXES[0] + 0.75**0.5 * AXES[TITLE]
    record.arrays["brightness"][15:] = 0
    assert segments(record, [0], "100%") == [[(0, 5)]]
    assert segments(record, [TITLE], "100%") == [[(10, 15)]]


def test_a_spoken_line_is_taken_whole_and_alone():
    record = video((9, 100), speech=[(7, 10, 14), (0, 40.2, 44.7), (8, 46, 50)])
    [[(start, end)]] = segments(record, [0], "30s")
    assert 39.5 <= start <= 40.2 and 44.7 <= end <= 45.5


def test_a_paraphrase_finds_the_spoken_sentence_that_has_its_words():
    record = video((9, 60), speech=[(7, 10, 14), (8, 40, 44)])
    texts = ("Keep your head facing forward.", "The elbows are facing forward.")
    said = [
        s.model_copy(update={"english": text})
        for s, text in zip(record.details.transcript, texts, strict=True)
    ]
    record = replace(record, details=record.details.model_copy(update={"transcript": said}))
    record.arrays["transcript_embeddings"] += 0.3 * AXES[0]
    reworded = replace(script(0), sentences=("He says that elbows face forward.",))
    [(start, end)] = choose(record, reworded, SimilarityScorer(), "30s").segments
    assert 39 <= start <= 40 and 44 <= end <= 45


def test_a_brief_subject_stands_out_from_the_style_that_all_frames_share():
    record = video((9, 30), (0, 2, 0.55), (8, 30))
    record.arrays["video_embeddings"] += 3 * AXES[50]
    assert segments(record, [0, 5], "10s") == [[(30, 32)], []]


def test_a_brief_match_is_lengthened_within_its_own_shot():
    record = video((9, 11), (0, 1), (8, 10))
    details = record.details.model_copy(update={"shots": [0, 10, 12]})
    assert segments(replace(record, details=details), [0], "10s") == [[(10, 12)]]


def test_shares_give_way_so_that_a_spoken_sentence_stays_whole():
    record = video((0, 10), (1, 10), speech=[(7, 0, 5), (8, 5, 10)])
    first, second = segments(record, [0, 1], "8s")
    assert (first in ([(0, 5)], [(5, 10)]), seconds(second)) == (True, 3)


def test_too_many_sentences_for_the_budget_give_no_flashes():
    summary = choose(video(*((k, 5) for k in range(6))), script(*range(6)), SimilarityScorer(), "7s")
    assert all(sentence.matched for sentence in summary.sentences)
    assert (
        sorted(seconds(sentence.segments) >= 2 for sentence in summary.sentences) == [False] * 3 + [True] * 3
    )


def test_two_sentences_about_one_short_moment_share_it():
    assert segments(video((9, 10), (0, 3), (9, 10)), [0, 0], "10s") == [[(10, 13)], [(10, 13)]]


def test_exact_cut_points_move_a_cut_to_the_shot_change():
    record = video((9, 10), (0, 4), (8, 10))
    times = np.arange(601) / 25

    def find_cuts(rows):
        assert np.flatnonzero(rows).tolist() == [10, 11, 12, 13]
        return cut_points(record.details, times, times[[231, 347]], np.ones(601))

    assert segments(record, [0], "10s", find_cuts=find_cuts) == [[(9.24, 13.88)]]


class LateIsBetter(Scorer):
    name, needs = "late", frozenset({"video_embeddings"})

    def is_blind(self, script_embeddings):
        return len(script_embeddings) < 2

    def score_all(self, records):
        return [np.linspace(0.1, 0.9, record.num_rows)[None] for record in records]


def test_a_network_ranks_only_what_matches_and_is_not_used_when_blind():
    record = video((0, 20), (1, 20), (9, 20))
    assert segments(record, [0, 1], "8s", LateIsBetter()) == [[(16, 20)], [(36, 40)]]
    blind = choose(record, script(0), LateIsBetter(), "4s")
    assert (blind.scorer, "one-sentence" in blind.note) == ("similarity", True)
    assert blind.segments == choose(record, script(0), SimilarityScorer(), "4s").segments


def test_without_a_script_the_highest_scores_fill_the_budget():
    assert choose(video((0, 50), (1, 50)), None, LateIsBetter()).segments == [(85, 100)]


@pytest.mark.parametrize("seed", range(20))
def test_any_video_keeps_to_the_budget_without_flashes(seed):
    rng = np.random.default_rng(seed)
    scenes = [
        (rng.integers(6), rng.integers(1, 15), rng.uniform(0.4, 0.6)) for _ in range(rng.integers(3, 20))
    ]
    length = sum(scene[1] for scene in scenes)
    edges = np.sort(rng.uniform(0, length, (length // 5 + 1) * 2)).reshape(-1, 2)
    budget = rng.uniform(3, length)
    record = video(*scenes, speech=[(rng.integers(30), *span) for span in edges])
    summary = choose(record, script(*range(6)), SimilarityScorer(), f"{budget}s")
    assert 0 < seconds(summary.segments) <= budget + 1e-5
    assert min(end - start for start, end in summary.segments) >= 2 - 1e-5
    assert (np.diff(np.ravel(summary.segments)) >= 1).all()


@pytest.mark.parametrize("length", [1, 2, 5])
def test_a_very_short_video_still_gets_a_summary(length):
    assert seconds(*segments(video((0, length)), [0], "15%")) == 1
