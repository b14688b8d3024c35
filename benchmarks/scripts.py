"""Ten scripts of one video, against one `generate` call for each, and how near both come to float32."""

from pathlib import Path

import numpy as np
import torch

from benchmarks import peers, workload
from benchmarks.measurement import Measurement, side_by_side
from benchmarks.rows import every_row, run
from sdmvsum_data.dataset.schema import Config
from sdmvsum_data.media.frames import FrameRequest, read_frames
from sdmvsum_data.pretrained import hub
from sdmvsum_data.pretrained.batching import release_memory
from sdmvsum_data.pretrained.compute import Compute
from sdmvsum_data.pretrained.device import attention_for_any_length
from sdmvsum_data.pretrained.vlm import generation
from sdmvsum_data.pretrained.vlm.clips import Clip
from sdmvsum_data.pretrained.vlm.local import Vlm, VlmLoader
from sdmvsum_data.records import Labels, Video
from sdmvsum_data.stages.base import open_context
from sdmvsum_data.timeline import spans_of

SAMPLE_FRAMES, SAMPLE_TOKENS, COMPARED_TEXTS = 2, 32, 3  # float32 is slow


def measure(video: Path, config: Config, repeats: int) -> Measurement:
    settings, folder = config.settings.scripts, hub.fetch("scripts", config.models["scripts"])
    pictures = np.stack(list(read_frames(every_row(video))))
    chosen = workload.summaries(len(pictures), 10, seed=0)
    clips = [(pictures[rows], rows.nonzero()[0].tolist(), len(pictures)) for rows in chosen]
    labelled = Video(id="video", path=video, labels=Labels(summaries=[spans_of(rows) for rows in chosen]))
    with open_context(config) as context:
        peer = peers.Vlm(folder, context.compute.dtype, context.compute)
        vlm = context.load("scripts", VlmLoader(settings))

        def ours() -> list[str]:
            vlm._feature_cache.clear()  # or a repeat would encode no frame
            [item] = run(context, [labelled], "summaries", "scripts")
            return [text for text, _ in item.results["scripts"].facts]

        def theirs() -> list[str]:
            return [peer.describe([clip], settings.prompt, settings.max_tokens)[0] for clip in clips]

        size = vlm.framing.size(pictures.shape[2:0:-1], SAMPLE_FRAMES)
        samples = [_sample(video, rows, size, length, settings.prompt) for _, rows, length in clips]
        _singly(peer, samples[0]), vlm(samples[:1])
        measurement, peer_texts, texts = side_by_side(theirs, ours, repeats)
        answered = list(zip(samples, peer_texts, strict=True))
        choices = [torch.cat([_next_tokens(peer, *pair, side) for pair in answered]) for side in (vlm, None)]
    peer = vlm = None
    release_memory()

    exact = Compute(context.compute.device, exact=True)
    batched = VlmLoader(settings)(config.models["scripts"], folder, exact)(samples[:COMPARED_TEXTS])
    release_memory()
    peer = peers.Vlm(folder, torch.float32, exact)
    same = sum(one.text == _singly(peer, clip) for one, clip in zip(batched, samples, strict=False))
    expected = torch.cat([_next_tokens(peer, *pair) for pair in answered])
    agreeing, peer_agreeing = (float((side == expected).float().mean()) for side in choices)
    letters, peer_letters = (round(np.mean(list(map(len, side)))) for side in (texts, peer_texts))
    measurement.quality = (
        f"{same} of {COMPARED_TEXTS} texts equal in float32; of {len(expected)} next tokens, "
        f"{agreeing:.1%} are float32's, the peer's {peer_agreeing:.1%}; "
        f"{letters} letters a script, the peer {peer_letters}"
    )
    measurement.quality_held = same == COMPARED_TEXTS and agreeing >= peer_agreeing - 0.01
    return measurement


def _sample(video: Path, rows: list[int], size: tuple[int, int], length: int, prompt: str) -> Clip:
    """The start of a summary, in pictures that both sides take as they are."""
    rows = rows[:SAMPLE_FRAMES]
    frames = list(read_frames(FrameRequest(video, rows, sizes=[size] * len(rows))))
    return Clip(frames, rows, length, prompt, SAMPLE_TOKENS)


def _frames(clip: Clip) -> list[peers.Frames]:
    return [(np.stack(clip.frames), list(clip.rows), clip.video_rows)]


def _singly(peer: peers.Vlm, clip: Clip) -> str:
    return peer.describe(_frames(clip), clip.prompt, clip.max_tokens, do_resize=False)[0]


@torch.inference_mode()
@attention_for_any_length()
def _next_tokens(peer: peers.Vlm, clip: Clip, answer: str, ours: Vlm | None = None) -> torch.Tensor:
    """What the peer, or else our model and ranking, would write after each token of a given answer."""
    inputs = peer.inputs(_frames(clip), clip.prompt, f" {answer}", do_resize=False)
    count = len(peer.processor.tokenizer(answer, add_special_tokens=False).input_ids)
    if ours is None:
        return peer.model(**inputs, logits_to_keep=count).logits[0].argmax(dim=-1)
    # Our own attention takes an answer only token by token.
    ours.model.set_attn_implementation({"text_config": "sdpa"})
    [hidden] = ours.model.model(**ours._inputs(clip, inputs.input_ids.cpu())[0]).last_hidden_state
    return generation.likeliest(ours.model, hidden[-count:])
