"""The one training loop, for every network and kind of label."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from sdmvsum_data.console import progress_bar
from sdmvsum_data.errors import UsageError
from sdmvsum_data.files import digest
from sdmvsum_data.records import Frozen, same_model
from sdmvsum_model import checkpoints
from sdmvsum_model.data import VideoRef
from sdmvsum_model.evaluation.baselines import with_baselines
from sdmvsum_model.evaluation.measuring import Measurement
from sdmvsum_model.networks import build_network
from sdmvsum_model.results.metrics import TEST_RESULT, Result
from sdmvsum_model.results.summary import Measured, result_of
from sdmvsum_model.scoring.batches import BatchLimits
from sdmvsum_model.scoring.network import NetworkScorer
from sdmvsum_model.training.card import write_model_card
from sdmvsum_model.training.curves import Curves, Epoch
from sdmvsum_model.training.distributed import ProcessGroup, cores_left_for, spare_workers
from sdmvsum_model.training.plan import TrainingPlan
from sdmvsum_model.training.runs import BEST, LAST, cannot_resume, write_json
from sdmvsum_model.training.step import Learner, StepLoader

# Starting workers costs more than they save on an epoch with fewer steps than this.
STEPS_WORTH_WORKERS = 16
CALIBRATION_VIDEOS = 256
# About the standard deviation of one video's gain in F1. An epoch replaces a network that starts as
# similarity only if it gains a standard error, since with few videos some epoch always gains by luck.
F1_NOISE = 10


class TrainingProgress(Frozen):
    """Every step seeds itself, so with the weights and Adam's state this is all that a resume needs."""

    untrained_f1: float | None = None  # on the validation split, if the untrained weights are a candidate
    history: tuple[Epoch, ...] = ()
    steps: int = 0  # this and the fields below describe the epoch under way
    loss: float = 0
    pairs: float = 0
    seconds: float = 0


class Trainer:
    """Creating one writes nothing, and refuses a last checkpoint that does not fit the data."""

    def __init__(self, plan: TrainingPlan, out: Path, group: ProcessGroup) -> None:
        self._plan, self._settings, self._out, self._group = plan, plan.settings, out, group
        self._limits = BatchLimits.of(group.device, plan.settings.micro_batch_rows)
        torch.manual_seed(plan.settings.seed)
        network = build_network(plan.metadata.architecture)
        resuming = (out / LAST).exists()
        if not resuming:
            videos = plan.splits["train"]
            sample = [[video] for video in videos[:: -(-len(videos) // CALIBRATION_VIDEOS)]]
            steps = StepLoader(sample, plan.settings, self._limits).load(workers=0, pin=False)
            network.calibrate(chain.from_iterable(steps))
        self._learner = Learner(network, plan.settings, group, plan.has_summaries)
        scorer = NetworkScorer(self._learner.averaged, plan.metadata, plan.settings.micro_batch_rows)
        self._measurement = Measurement(scorer)
        self._progress = self._restore() if resuming else TrainingProgress()

    def run(self) -> Result:
        """Train the epochs that are left, then test the best checkpoint."""
        self._group.say(self._introduction())
        if self._learner.network.corrects_similarity and self._progress.untrained_f1 is None:
            self._progress = TrainingProgress(untrained_f1=self._validate()["f1"])
            self._save_best()
            self._group.say(f"Before training: validation F1 {self._progress.untrained_f1:.2f}")
        with ExitStack() as stack:
            writes = self._group.rank == 0
            curves = (
                stack.enter_context(closing(Curves(self._out, self._progress.history))) if writes else None
            )
            while len(self._progress.history) < self._settings.epochs:
                if writes:
                    (self._out / TEST_RESULT).unlink(missing_ok=True)  # the best checkpoint may be replaced
                self._train_epoch()
                self._finish_epoch()
                if curves:
                    curves.update(self._progress.history)
        return self._test()

    def _restore(self) -> TrainingProgress:
        state, old = checkpoints.read(self._out / LAST)
        new = self._plan.metadata
        encoders = (one.config.models["encoder"] if one.config else None for one in (old, new))
        if old.architecture != new.architecture or not same_model(*encoders):
            raise cannot_resume(self._out, "encoder")
        self._learner.restore(state)
        return TrainingProgress.model_validate_json(old.progress or "")

    def _train_epoch(self) -> None:
        epoch, seed, size = len(self._progress.history) + 1, self._settings.seed, self._plan.batch_videos
        videos = self._plan.splits["train"]
        order = [videos[index] for index in np.random.default_rng([seed, epoch]).permutation(len(videos))]
        steps = [self._group.own_part(order[start : start + size]) for start in range(0, len(order), size)]
        before, began = self._progress, time.monotonic()
        saved_at = began
        # Summed on the device, since reading a loss makes the CPU wait for the GPU.
        totals = torch.tensor([before.loss, before.pairs], dtype=torch.float64, device=self._group.device)
        loader = StepLoader(steps[before.steps :], self._settings, self._limits)
        # By the whole epoch's steps, since a resumed run with other threads would round differently.
        workers = self._workers(len(steps))
        loaded = loader.load(workers, pin=self._group.device.type == "cuda")
        bar = self._bar(f"epoch {epoch}/{self._settings.epochs}", len(loader), "steps")
        with cores_left_for(workers), bar as advance:
            for step, batches in enumerate(loaded, before.steps + 1):
                torch.manual_seed(int(digest([seed, epoch, step, self._group.rank])[:15], 16))
                totals += self._learner.step(batches, advance)
                due = time.monotonic() - saved_at >= 60 * self._settings.save_minutes
                if due or step == len(steps):
                    loss, pairs = totals.tolist()
                    if not math.isfinite(loss):
                        raise UsageError(
                            f"The loss became {loss} in epoch {epoch}. Try a lower learning_rate."
                        )
                    seconds = before.seconds + time.monotonic() - began
                    self._progress = before.model_copy(
                        update={"steps": step, "loss": loss, "pairs": pairs, "seconds": seconds}
                    )
                if due:
                    self._save_last()
                    saved_at = time.monotonic()

    def _finish_epoch(self) -> None:
        done = self._progress
        validation = self._validate()
        epoch = Epoch(
            epoch=len(done.history) + 1,
            train_loss=done.loss / done.pairs,
            val_f1=validation["f1"],
            val_kendall_tau=validation.get("kendall_tau"),
            val_spearman_rho=validation.get("spearman_rho"),
            seconds=round(done.seconds, 3),
        )
        self._progress = TrainingProgress(untrained_f1=done.untrained_f1, history=(*done.history, epoch))
        # The best is saved first: after a kill between the two, the epoch is simply done again.
        if is_best := self._best()[0] == epoch.epoch:
            self._save_best()
        self._save_last()
        self._group.say(
            f"  loss {epoch.train_loss:.4f}, validation F1 {epoch.val_f1:.2f}{' (best)' * is_best}"
        )

    def _validate(self) -> Result:
        measured = self._measurement.run(self._group.own_part(self._plan.splits["val"]))
        return result_of(self._from_all_processes(measured), self._settings.model)

    def _test(self) -> Result:
        self._group.barrier()  # waits until rank 0 has written the checkpoint
        self._learner.averaged.load_state_dict(checkpoints.read(self._out / BEST)[0])
        videos = self._plan.splits["test"]
        own = self._group.own_part(videos)

        def measure_all(
            title: str, work: Callable[[Sequence[VideoRef], Callable[[], None]], Measured]
        ) -> Measured:
            with self._bar(title, len(own), "videos") as advance:
                return self._from_all_processes(work(own, advance))

        epoch, val_f1 = self._best()
        notes = ["No epoch clearly beat the untrained network, which scores by similarity."] * (epoch == 0)
        result = {"best_epoch": epoch, **with_baselines(self._measurement, videos, measure_all, notes)}
        self._group.on_rank_zero(lambda: write_model_card(self._out, self._plan, epoch, val_f1, result))
        self._group.on_rank_zero(lambda: write_json(self._out / TEST_RESULT, result))
        return result

    def _from_all_processes(self, own: Measured) -> Measured:
        return {video: figures for part in self._group.all_gather(own) for video, figures in part.items()}

    def _best(self) -> tuple[int, float]:
        """The epoch with the best validation F1, and that F1. Epoch 0 is the untrained network."""
        candidates = [(epoch.epoch, epoch.val_f1) for epoch in self._progress.history]
        best = max(candidates, key=lambda candidate: candidate[1], default=(0, -math.inf))
        untrained, margin = self._progress.untrained_f1, F1_NOISE / math.sqrt(len(self._plan.splits["val"]))
        return (0, untrained) if untrained is not None and best[1] < untrained + margin else best

    def _save_best(self) -> None:
        if self._group.rank == 0:
            checkpoints.save(self._out / BEST, self._learner.averaged.state_dict(), self._plan.metadata)
            write_model_card(self._out, self._plan, *self._best(), test=None)

    def _save_last(self) -> None:
        if self._group.rank == 0:
            metadata = self._plan.metadata.model_copy(update={"progress": self._progress.model_dump_json()})
            checkpoints.save(self._out / LAST, self._learner.state(), metadata)

    def _workers(self, steps: int) -> int:
        if self._settings.workers >= 0:
            return self._settings.workers
        # Computing similarity's scores takes nearly as long as a step of the network that corrects them.
        spare = spare_workers(self._group.device, loading_is_slow=self._learner.network.corrects_similarity)
        return spare if steps >= STEPS_WORTH_WORKERS else 0

    def _introduction(self) -> str:
        sizes = ", ".join(f"{len(items)} {name}" for name, items in self._plan.splits.items())
        weights = sum(parameter.numel() for parameter in self._learner.network.parameters())
        loss = self._learner.network.loss_name(self._plan.has_summaries)
        lines = [
            f"Training {self._settings.model} ({weights:,} weights) on {self._group.device.type} in "
            f"{'bfloat16' if self._learner.bfloat16 else 'float32'}. Videos: {sizes}; "
            f"{self._plan.batch_videos} a step, with {loss}."
        ]
        if self._group.size > self._plan.batch_videos:
            lines.append(
                f"Some of the {self._group.size} processes will idle. Raise batch_videos to use them."
            )
        if self._progress != TrainingProgress():
            lines.append(
                f"Resuming after {len(self._progress.history)} epochs and {self._progress.steps} steps."
            )
        return "\n".join(lines)

    def _bar(self, title: str, total: int, unit: str) -> AbstractContextManager[Callable[..., None]]:
        return progress_bar(title, total, unit) if self._group.rank == 0 else nullcontext(lambda *_: None)
