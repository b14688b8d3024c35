"""SD-Match: a small network that starts as the similarity scorer and learns a correction to it.

Each sentence is compared with every second in several ways, which gives it a set of curves over time.
Dilated convolutions turn those into one curve, and log-sum-exp joins the curves of a script's sentences.
Every curve is measured in standard deviations, so the network does not depend on an encoder's range.
"""

import math
from collections.abc import Iterable, Mapping

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from sdmvsum_model.networks.base import FRAMES, SCRIPT, SPEECH, Network, NetworkInput, NetworkSettings, Share
from sdmvsum_model.networks.batch import Batch
from sdmvsum_model.networks.dropout import dropout
from sdmvsum_model.networks.look_alikes import LookAlikes
from sdmvsum_model.networks.spans import SpanPooling

SCENE, SHOT = 2.5, 8.0  # two degrees of sharpness for LookAlikes
SHRINKAGE = 6  # of the whitening, in mean variances: weak directions are mostly noise and are not blown up
HALF_TRUST_VIDEOS = 100  # with this many training videos, the learned product counts half
DILATIONS = (1, 2, 4)
CONVOLUTION_DROPOUT = 0.2
# Adam moves every weight at about the same pace. These factors let the few weights that mix whole curves
# learn within a short run, and hold back the many that read a sentence's embedding, which overfit.
MIX_GAIN, SPEECH_GAIN, CONTENT_GAIN = 20, 10, 3
SEEN_CURVES, HEARD_CURVES = 13, 3


class SDMatchSettings(NetworkSettings):
    width: PositiveInt = 32
    rank: PositiveInt = 64
    dropout: Share = 0.3
    transcripts: bool = True

    def inputs(self) -> tuple[NetworkInput, ...]:
        return (FRAMES, SCRIPT, SPEECH._replace(optional=True)) if self.transcripts else (FRAMES, SCRIPT)


class SDMatch(Network):
    settings_type = SDMatchSettings
    recipe = {
        "epochs": 6,
        "learning_rate": 4e-3,
        "optimizer": "adamw",
        "weight_decay": 0.01,
        "average_decay": 0.98,
        "batch_videos": 4,
        "precision": "float32",
        "micro_batch_rows": 16_384,
    }
    ablations = {"Modalities": {"no-transcripts": {"network.transcripts": False}}}
    corrects_similarity = True

    def __init__(self, settings: SDMatchSettings, widths: Mapping[str, int]) -> None:
        super().__init__(settings, widths)
        self.settings = settings
        inputs, width = widths[FRAMES.key], settings.width
        self.mean_sentence, self.whitening = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.eye(inputs))
        self.sentence_spread, self.trust = nn.Buffer(torch.ones(())), nn.Buffer(torch.ones(()))
        self.base_logit = nn.Buffer(torch.zeros(()))
        self.frame_key = nn.Linear(inputs, settings.rank, bias=False)
        self.sentence_query = _zero_linear(inputs, settings.rank)
        self.sentence_content = _zero_linear(inputs, width)
        self.read_seen = nn.Linear(SEEN_CURVES, width)
        # It stays zero on data without speech, so that speech cannot later add noise.
        self.read_heard = _zero_linear(HEARD_CURVES, width + 1)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=d, dilation=d) for d in DILATIONS
        )
        self.head = _zero_linear(width, 3)  # inside a span, at its start, and at its end
        self.spans = SpanPooling()
        self.mix = nn.Parameter(torch.zeros(3))

    def calibrate(self, batches: Iterable[Batch]) -> None:
        sentences, targets, covariance = [], list[Tensor](), torch.zeros_like(self.whitening)
        for batch in batches:
            assert batch.script is not None and batch.script_padding is not None and batch.targets is not None
            sentences.append(functional.normalize(batch.script[~batch.script_padding], dim=-1))
            targets += batch.targets.unbind()
            frames = _centred_directions(batch.frames[0])
            covariance += frames.T @ frames / len(frames)
        if len(text := torch.cat(sentences)):
            # With few sentences their mean is mostly themselves, and taking it all off would leave nothing.
            self.mean_sentence[...] = text.sum(dim=0) / (len(text) + 1)
            self.sentence_spread[...] = (text - self.mean_sentence).square().mean().sqrt()
        variances, axes = torch.linalg.eigh(covariance / len(sentences))
        variances = variances.clamp(min=1e-8)
        scales = (variances + SHRINKAGE * variances.mean()).rsqrt()
        self.whitening[...] = (axes * scales / (scales.square() * variances).mean().sqrt()) @ axes.T
        self.base_logit[...] = torch.stack([row.mean() for row in targets]).mean().logit(0.01)
        self.trust[...] = len(sentences) / (len(sentences) + HALF_TRUST_VIDEOS)
        self.spans.calibrate(targets)

    def forward(self, batch: Batch) -> Tensor:
        assert batch.script is not None and batch.script_padding is not None and batch.similarity is not None
        corrections = torch.zeros_like(batch.similarity)
        for video, rows in enumerate(batch.sizes[FRAMES.key].tolist()):
            pairs = batch.video_of == video
            real = ~batch.script_padding[pairs]
            if not real.any():
                continue
            # A video's scripts often share sentences.
            sentences, which = batch.script[pairs][real].unique(dim=0, return_inverse=True)
            speech = batch.arrays[SPEECH.key][video, :rows] if SPEECH.key in batch.arrays else None
            curves = self._sentence_logits(batch.frames[video, :rows], sentences, speech).float()
            # Each sentence gets the same total, so that an easy one cannot take every second.
            padded = curves.new_full((*real.shape, rows), -30)
            padded[real] = (curves.log_softmax(dim=1) + math.log(rows))[which]
            corrections[pairs, :rows] = (padded.logsumexp(dim=1) - 1) * real.any(dim=1, keepdim=True)
        less_similarity, weight, bias = MIX_GAIN * self.mix
        logits: Tensor = (0.5 - less_similarity / 2) * batch.similarity + weight * corrections
        return logits.add(bias / 4 + self.base_logit)

    def _sentence_logits(self, frames: Tensor, sentences: Tensor, speech: Tensor | None) -> Tensor:
        """[sentences, N]."""
        rate, root = self.settings.dropout * self.training, math.sqrt(frames.shape[1])
        frames, sentences = _centred_directions(frames), functional.normalize(sentences, dim=-1)
        look_alikes, white = LookAlikes(frames), frames @ self.whitening
        text = (sentences - self.mean_sentence) / self.sentence_spread
        novelty = white - look_alikes.average(white, SCENE)

        # These curves are [N, sentences].
        plain = _standardized(frames @ sentences.T * frames.shape[1])
        product = white @ text.T / root
        match = _standardized(product)
        learned = self.frame_key(dropout(white, rate)) @ self.sentence_query(dropout(text, rate)).T
        learned = learned * self.trust / self.settings.rank
        scene, learned_scene = look_alikes.average(torch.cat([match, learned], dim=1), SCENE).chunk(2, dim=1)
        shot = look_alikes.average(match, SHOT)
        curves = torch.stack(
            [plain, product / 2, match, scene, shot, match - scene, learned, learned_scene], -1
        )
        # These are the same for every sentence.
        motion = functional.pad(white.diff(dim=0).norm(dim=1), (1, 0))
        changes = _standardized(torch.stack([motion, novelty.norm(dim=1)], dim=1))
        shared = torch.cat([changes, look_alikes.position(SCENE)], dim=1)[:, None].expand(-1, len(text), -1)

        # The frames' content is not read alone: that teaches which seconds are chosen whatever the script.
        content = self.sentence_content(dropout(text, rate))
        hidden = self.read_seen(torch.cat([curves, shared], dim=-1)) + content * CONTENT_GAIN / root
        direct = 0.55 * _standardized(_blurred(match - scene / 2)) + learned / 2
        if speech is not None and speech.any():
            heard = _heard_curves(speech, sentences)
            read = self.read_heard(heard)
            hidden, direct = hidden + read[..., 1:], direct + heard[..., 0] + SPEECH_GAIN * read[..., 0]

        for convolution in self.convolutions:
            assert isinstance(convolution, nn.Conv1d)
            step = functional.gelu(_convolved(convolution, hidden))
            hidden = hidden + dropout(step, CONVOLUTION_DROPOUT * self.training)
        inside, starts, ends = self.head(hidden).permute(2, 1, 0).contiguous()
        inside = inside + direct.T
        # The spans sharpen a moment's edges. The seconds' own logits keep a sentence's other moments alive.
        return (inside + (len(frames) * self.spans(inside, starts, ends) + 0.1).log()) / 2  # type: ignore[no-any-return]


def _heard_curves(speech: Tensor, sentences: Tensor) -> Tensor:
    """[N, sentences, 3]: how much better than usual the speech matches, in two units, and where it is."""
    spoken = speech.any(dim=1)
    cosines = functional.normalize(speech[spoken], dim=-1) @ sentences.T
    usual = cosines.mean(dim=0).clamp(max=0.99)
    found = [((cosines - usual) / (1 - usual)).relu(), _standardized(10 * cosines), torch.ones_like(cosines)]
    curves = speech.new_zeros(len(speech), len(sentences), HEARD_CURVES)
    curves[spoken] = torch.stack(found, dim=-1).to(curves.dtype)
    return curves


def _centred_directions(frames: Tensor) -> Tensor:
    directions = functional.normalize(frames, dim=-1)
    return directions - directions.mean(dim=0)


def _standardized(curves: Tensor) -> Tensor:
    """Along time. The constant keeps the noise of a flat curve from being blown up."""
    centred = curves - curves.mean(dim=0)
    return centred / (centred.square().mean(dim=0) + 0.01).sqrt()


def _blurred(curves: Tensor) -> Tensor:
    """[N, K] with a Gaussian of 1.5 seconds."""
    kernel = (-(torch.arange(-4.0, 5, device=curves.device) ** 2) / 4.5).softmax(dim=0)
    padded = torch.cat([curves[:1].expand(4, -1), curves, curves[-1:].expand(4, -1)])
    return padded.unfold(0, len(kernel), 1) @ kernel


def _convolved(layer: nn.Conv1d, hidden: Tensor) -> Tensor:
    """Along the first axis of [N, sentences, width]. The layer itself would plan anew for each length."""
    [reach], rows = layer.dilation, len(hidden)
    padded = functional.pad(hidden, (0, 0, 0, 0, reach, reach))
    taps = torch.cat([padded[:rows], hidden, padded[2 * reach :]], dim=-1)
    return functional.linear(taps, layer.weight.mT.flatten(1), layer.bias)


def _zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer
