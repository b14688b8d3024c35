"""Which frames and which spoken sentences match each sentence of a script.

A cosine alone says little: its range differs between encoders, and some frames are fairly close to any
text. So every frame is also compared with a fixed list of unrelated sentences, and a subject is present
if it stands enough standard deviations above those. Where it is, the plain cosine tells better.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sdmvsum_data.dataset.schema import BLACK, Record
from sdmvsum_data.records import Array
from sdmvsum_data.shots import unit_rows
from sdmvsum_model.scoring.similarity import smoothed
from sdmvsum_model.summarize.shared_words import shared_words

UNRELATED = tuple(Path(__file__).with_name("unrelated.txt").read_text().splitlines())
TITLES = (
    "The closing credits of a film.",
    "A title card with the name of a film.",
    "A company logo on a plain background.",
    "White text on a dark screen.",
)

# In a longer video, any sentence finds a better frame by chance. So a sentence's best frame must beat the
# best frames of this share of the unrelated sentences. The limits keep the bar from falling in a video
# with one scene, and from rising in one so varied that it really shows many of those sentences.
BEATEN_SHARE = 0.88
LOWEST_BAR, HIGHEST_BAR = 2.6, 3.3
# With part of the video's mean frame taken off, a brief subject stands out against what every frame shares,
# such as a cartoon's style. The rest stays, for a subject that fills the whole video.
USUAL_FRAME_WEIGHT = 0.5
SMOOTHING_SECONDS = 1
# A frame shows the subject if its match falls short of the best frame's by less than the first share,
# and is unrelated beyond the second. Frames between the two are taken only to reach a clean cut.
TOLERANCE, UNRELATED_BEYOND = 0.18, 0.4
NEAR_MISS_VALUE = -0.6
# A sentence that passes the bar by less than this may be absent after all, and gets only its best moment.
DOUBTFUL_MARGIN, MOMENT_ROWS = 0.6, 3

# Speech matches if its cosine and its weighted share of the sentence's words add up to this.
SPOKEN_MATCH, SHARED_WORDS_WEIGHT = 0.5, 0.5
SPOKEN_TOLERANCE = 0.15
# A sentence that is spoken rarely describes a picture too, so its frames must match far better.
BAR_IF_SPOKEN = 4.5

# Encoders read the words on screen, so titles and credits match any sentence that names a character.
# They rank lower unless the sentence asks for them.
TITLE_MATCH, ASKS_FOR_TITLES, TITLE_PENALTY = 3.5, 0.3, 2.0


@dataclass(frozen=True)
class EmbeddedScript:
    """A script's sentences, and the texts that they are measured against, all from the video's encoder."""

    sentences: tuple[str, ...]
    embeddings: Array  # [sentences, D]
    unrelated: Array  # [len(UNRELATED), D]
    titles: Array  # [len(TITLES), D]


@dataclass(frozen=True)
class Matches:
    """For each sentence, 1 at its best match, above 0 wherever else it matches, and down to -1 elsewhere."""

    seen: Array  # [sentences, N]
    heard: Array  # [sentences, rows of transcript_embeddings]

    @property
    def matched(self) -> Array:
        return np.asarray((self.seen > 0).any(axis=1) | (self.heard > 0).any(axis=1))


def find_matches(record: Record, script: EmbeddedScript) -> Matches:
    assert record.details
    said = [sentence.english for sentence in record.details.transcript if sentence.english]
    spoken = _text_cosines(script, record.arrays.get("transcript_embeddings", script.embeddings[:0]))
    spoken += SHARED_WORDS_WEIGHT * shared_words(script.sentences, said, UNRELATED)
    best_spoken = spoken.max(axis=1, keepdims=True, initial=-1)
    heard = np.where(spoken >= SPOKEN_MATCH, 1 - (best_spoken - spoken) / SPOKEN_TOLERANCE, -1)
    return Matches(_seen(record, script, is_spoken=best_spoken >= SPOKEN_MATCH), heard.clip(min=-1))


def _seen(record: Record, script: EmbeddedScript, is_spoken: Array) -> Array:
    sentences, unrelated, titles = map(unit_rows, (script.embeddings, script.unrelated, script.titles))
    frames, black = unit_rows(record.arrays["video_embeddings"]), black_rows(record)
    smooth = smoothed(frames, frames, SMOOTHING_SECONDS)
    distinct = frames - USUAL_FRAME_WEIGHT * frames.mean(axis=0)

    def deviations(texts: Array, pictures: Array, *, per_frame: bool = True) -> Array:
        baseline = unrelated @ pictures.T
        usual, spread = baseline.mean(axis=0), np.maximum(baseline.std(axis=0), 1e-6)
        if not per_frame:
            usual, spread = usual.mean(), spread.mean()
        return np.where(black, 0, (texts @ pictures.T - usual) / spread).clip(min=0)

    chance = np.quantile(deviations(unrelated, distinct).max(axis=1), BEATEN_SHARE)
    bars = np.where(is_spoken, BAR_IF_SPOKEN, np.clip(chance, LOWEST_BAR, HIGHEST_BAR))
    is_title = deviations(titles, smooth).max(axis=0) > TITLE_MATCH
    unwanted = np.outer(_text_cosines(script, titles).max(axis=1) < ASKS_FOR_TITLES, is_title)
    evidence = deviations(sentences, distinct)
    # A title that passes the bar stays at the bar, so a sentence that fits only a slide still finds it.
    lowered = np.maximum(evidence - TITLE_PENALTY, np.minimum(evidence, bars + (evidence - bars) / 10))
    # A sentence that is spoken has found its place, and needs no title that shares its words.
    margin = np.where(unwanted, lowered * ~is_spoken, evidence).max(axis=1, keepdims=True) - bars

    # Encoders are trained to rank pictures by the plain cosine, so here all frames get the same scale.
    strength = deviations(sentences, smooth, per_frame=False)
    strength = np.where(unwanted, (strength - TITLE_PENALTY).clip(min=0.01) * ~is_spoken, strength)
    shortfall = np.where(margin >= 0, 1 - strength / strength.max(axis=1, keepdims=True).clip(min=1e-6), 1)
    near_miss = np.interp(shortfall, [TOLERANCE, UNRELATED_BEYOND], [NEAR_MISS_VALUE, -1])
    among_best = np.argsort(np.argsort(shortfall, kind="stable")) < MOMENT_ROWS
    fits = (shortfall < TOLERANCE) & (among_best | (margin >= DOUBTFUL_MARGIN))
    return np.where(fits, 1 - shortfall / TOLERANCE, near_miss)


def _text_cosines(script: EmbeddedScript, others: Array) -> Array:
    """[sentences, others], after the mean unrelated sentence has been taken off both."""
    centre = unit_rows(script.unrelated).mean(axis=0)
    first, second = (unit_rows(unit_rows(texts) - centre) for texts in (script.embeddings, others))
    return np.asarray(first @ second.T)


def black_rows(record: Record) -> Array:
    return np.asarray(record.arrays.get("brightness", np.ones(record.num_rows)) < BLACK)
