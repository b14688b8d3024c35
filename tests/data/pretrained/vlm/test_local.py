"""What reaches the VLM, and that our batched generation writes what transformers writes for one clip."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from sdmvsum_data.pretrained import hub
from sdmvsum_data.pretrained.compute import Compute
from sdmvsum_data.pretrained.vlm import generation, prefill
from sdmvsum_data.pretrained.vlm.clips import Clip, PairFraming, thinned
from sdmvsum_data.pretrained.vlm.local import Qwen, VlmLoader
from sdmvsum_data.settings import ScriptSettings
from tests.building import DEMO, build, records, write_manifest
from tests.tiny_models import save_qwen
from tests.videos import read_clock, write_video

EXACT = Compute(torch.device("cpu"), exact=True)


def load(name, compute=EXACT, **settings):
    model = hub.pin("scripts", name)
    folder = hub.fetch("scripts", model)
    return VlmLoader(ScriptSettings(**settings))(model, folder, compute), folder


def one_at_a_time(folder, clips):
    """The documented way, with nothing of ours in it."""
    processor = AutoProcessor.from_pretrained(folder)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    for clip in clips:
        content = [{"type": "video"}, {"type": "text", "text": clip.prompt}]
        text = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        metadata = {
            "fps": 1.0,
            "total_num_frames": clip.video_rows,
            "duration": clip.video_rows,
            "frames_indices": list(clip.rows),
        }
        inputs = processor(
            text=[text],
            videos=[np.stack(clip.frames)],
            video_metadata=[metadata],
            do_sample_frames=False,
            do_resize=False,
            return_tensors="pt",
        )
        [tokens] = model.generate(**inputs, do_sample=False, max_new_tokens=clip.max_tokens)
        new = tokens[inputs.input_ids.shape[1] :].tolist()
        finished = new[-1] in np.atleast_1d(model.generation_config.eos_token_id)
        text = processor.decode(new[: len(new) - finished], skip_special_tokens=True).strip()
        yield inputs.input_ids[0].tolist(), text, finished


def noise_clips():
    rng = np.random.default_rng(0)
    wide, tall = (
        rng.integers(0, 256, (99, 64, 96, 3), np.uint8),
        rng.integers(0, 256, (99, 96, 32, 3), np.uint8),
    )
    choices = [
        (wide, range(30)),
        (wide, [7]),
        (wide, [3, 4, 50, 51, 90]),
        (tall, [0, 1]),
        (wide, range(10, 40)),
    ]
    choices += [(tall, sorted(rng.choice(99, count, replace=False).tolist())) for count in range(1, 8)]
    return [Clip(list(video[list(rows)]), rows, 99, "describe it", 24) for video, rows in choices]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_qwen_batched_equals_single(tmp_path, monkeypatch, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    vlm, folder = load(str(save_qwen(tmp_path)), Compute(torch.device(device), exact=True))
    clips = noise_clips()
    clips[2] = replace(clips[2], max_tokens=3)
    expected = list(one_at_a_time(folder, [clip.paired() for clip in clips]))
    assert [vlm.tokens(clip) for clip in clips] == [tokens for tokens, *_ in expected]
    assert [(d.text, d.finished) for d in vlm(clips)] == [(text, finished) for _, text, finished in expected]
    # Or the comparison would prove little.
    assert len({text for _, text, _ in expected}) > 9
    assert {finished for *_, finished in expected} == {True, False}


def test_smolvlm_batched_equals_single(monkeypatch):
    from sdmvsum_data.media.frames import FrameRequest, read_frames

    vlm, folder = load("HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
    rocket, cat = read_frames(FrameRequest(DEMO / "videos/tour.mp4", [7, 17], sizes=[(512, 512)] * 2))
    prompt = ScriptSettings().prompt
    clips = [Clip([rocket], [7], 80, prompt, 12), Clip([rocket, cat], [7, 77], 80, prompt, 12)]
    clips.append(Clip([rocket, rocket], [7, 77], 80, prompt, 12))  # It differs only in its last picture.
    expected = list(one_at_a_time(folder, clips))
    assert [vlm.tokens(clip) for clip in clips] == [tokens for tokens, *_ in expected]
    assert len({text for _, text, _ in expected}) > 1
    for packed_tokens, sizes in ((2048, [3]), (200, [1, 1, 1])):
        monkeypatch.setattr(prefill, "PACKED_TOKENS", packed_tokens)
        assert [description.text for description in vlm(clips)] == [text for _, text, _ in expected]
        passes = [parts for _, parts in prefill.passes(list(map(vlm._prompt, clips)))]
        assert list(map(len, passes)) == sizes and 64 < passes[-1][-1].shared < 128


def test_smolvlm_in_auto_precision_stays_near_float32():
    from sdmvsum_data.media.frames import FrameRequest, read_frames

    frames = list(read_frames(FrameRequest(DEMO / "videos/tour.mp4", [7, 17], sizes=[(512, 512)] * 2)))
    clip, results = Clip(frames, [7, 17], 30, ScriptSettings().prompt, 1), []
    for compute in (EXACT, replace(EXACT, exact=False)):
        vlm, _ = load("HuggingFaceTB/SmolVLM2-256M-Video-Instruct", compute)
        vlm.model.set_attn_implementation({"text_config": "sdpa"})
        inputs, _ = vlm._inputs(clip, torch.tensor([vlm.tokens(clip)]))
        results.append((vlm._features(frames), vlm.model.model(**inputs)[0][0, -1].float()))
    for exact, quick, bound in zip(*results, (0.05, 0.1), strict=True):
        assert (quick - exact).norm() < bound * exact.norm()


def test_tokens_that_bfloat16_rounds_to_a_tie_are_told_apart():
    model = torch.nn.Module()
    model.lm_head = torch.nn.Linear(2, 5, bias=False, dtype=torch.bfloat16).requires_grad_(False)
    model.lm_head.weight[:] = torch.tensor([[0, 0], [20, 0], [20, 0.03], [20, 0.01], [1, 0]])
    hidden = torch.tensor([[1, 1], [1, -1]], dtype=torch.bfloat16)
    assert model.lm_head(hidden)[:, 1:4].unique().tolist() == [20]
    assert generation.likeliest(model, hidden).tolist() == [2, 1]


def test_running_out_of_memory_halves_the_batch(tiny, monkeypatch):
    clips = noise_clips()
    expected = load(tiny["scripts.model"])[0](clips)
    real, sizes = generation.generate, []

    def small_device(model, prompts, stop_tokens):
        sizes.append(len(prompts))
        if len(prompts) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return real(model, prompts, stop_tokens)

    monkeypatch.setattr(generation, "generate", small_device)
    assert load(tiny["scripts.model"])[0](clips) == expected
    assert sizes == [12, 6, 3, 3, 3, 3]


def test_cached_features_are_freed_before_a_prompt_is_given_up(tiny, monkeypatch):
    (vlm, _), clips, real, sizes = load(tiny["scripts.model"]), noise_clips(), generation.generate, []
    expected = vlm(clips)

    def full_device(model, prompts, stop_tokens):
        sizes.append(len(prompts))
        if vlm._feature_cache:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return real(model, prompts, stop_tokens)

    monkeypatch.setattr(generation, "generate", full_device)
    assert (vlm(clips[:1]), vlm(clips), sizes) == (expected[:1], expected, [1, 1, 12])


def test_the_tower_gives_the_same_in_small_passes_and_so_does_stock_generation(tiny, monkeypatch):
    clips = noise_clips()[:4]
    expected = load(tiny["scripts.model"])[0](clips)
    assert load(tiny["scripts.model"], generation="transformers")[0](clips) == expected
    monkeypatch.setattr("sdmvsum_data.pretrained.vlm.local.TOWER_TOKENS", 13)
    assert load(tiny["scripts.model"])[0](clips) == expected


def test_a_lone_prompt_is_decoded_without_an_attention_mask(tiny, monkeypatch):
    masks, attend = [], generation.scaled_dot_product_attention

    def spy(query, key, value, mask=None, **options):
        masks.append(mask)
        return attend(query, key, value, mask, **options)

    monkeypatch.setattr(generation, "scaled_dot_product_attention", spy)
    load(tiny["scripts.model"])[0](noise_clips()[:1])
    assert len(masks) > 2 and all(mask is None for mask in masks)


@pytest.fixture
def spied(monkeypatch):
    """Each prompt as text, and the clock of each frame that the vision tower encodes."""
    prompts, clocks = [], []
    inputs, see = Qwen._inputs, Qwen._encode

    def spy_inputs(self, clip, tokens):
        prompts.append(self.processor.decode(tokens[0]))
        return inputs(self, clip, tokens)

    def spy_see(self, units):
        clocks.extend(read_clock(frame) // 100 for unit in units for frame in unit)
        return see(self, units)

    monkeypatch.setattr(Qwen, "_inputs", spy_inputs)
    monkeypatch.setattr(Qwen, "_encode", spy_see)
    return prompts, clocks


def markers(prompt):
    return [float(seconds) for seconds in re.findall(r"<([\d.]+) seconds>", prompt)]


def test_a_build_shows_exactly_the_summarys_frames_with_their_times(tiny, tmp_path, spied):
    write_video(tmp_path / "a.mp4", 100, fps=2)
    thirty = [[3, 13], [50, 70]]
    summaries = [thirty, [[91, 92]], thirty, [[50, 54], [80, 81]]]
    build(write_manifest(tmp_path, {"video": "a.mp4", "summaries": summaries}), tmp_path / "out", tiny)
    prompts, clocks = spied
    # The repeated summary is described once, and the pairs that the last one shares are encoded once.
    assert clocks == [*range(3, 13), *range(50, 70), 91, 91, 80, 80]
    assert list(map(markers, prompts)) == [
        [row + 0.5 for row in (*range(3, 13, 2), *range(50, 70, 2))],
        [91.0],
        [50.5, 52.5, 80.0],
    ]
    assert prompts[0].count("<|video_pad|>") == 15 * (128 // 32) * (64 // 32)
    assert ScriptSettings().prompt in prompts[0]
    scripts = records(tmp_path / "out")["a"].details.scripts
    assert [script.frames_shown for script in scripts] == [30, 1, 30, 5]
    assert scripts[0] == scripts[2]


def test_a_long_summary_is_thinned_evenly_and_says_so(tiny, tmp_path, spied):
    write_video(tmp_path / "a.mp4", 80, fps=1, size=(640, 352))
    manifest = write_manifest(tmp_path, {"video": "a.mp4", "summaries": [[[0, 80]]]})
    build(manifest, tmp_path / "out", tiny | {"scripts.visual_tokens": 256})
    [prompt], clocks = spied
    assert clocks == [5, 15, 25, 35, 45, 55, 65, 75]
    assert 128 < prompt.count("<|video_pad|>") <= 256
    assert records(tmp_path / "out")["a"].details.scripts[0].frames_shown == 8


@pytest.mark.parametrize("shown", [(3840, 2160), (640, 360), (20, 400)])
@pytest.mark.parametrize("count", [1, 30, 31, 5000])
def test_frames_stay_within_the_token_budget(shown, count):
    framing = PairFraming(12_288)
    count = len(thinned(range(count), framing.most_frames))
    width, height = framing.size(shown, count)
    assert width % 32 == height % 32 == 0
    assert (count + 1) // 2 * (width // 32) * (height // 32) <= 12_288
