"""One optimizer step, and the loading of its micro-batches."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from sdmvsum_data.errors import UsageError
from sdmvsum_data.pretrained.device import has_bfloat16
from sdmvsum_model.checkpoints import OPTIMIZER
from sdmvsum_model.data import VideoRef
from sdmvsum_model.networks import NetworkChoice
from sdmvsum_model.networks.base import Network
from sdmvsum_model.networks.batch import Batch
from sdmvsum_model.scoring.batches import BatchLimits, collate, micro_batches, pairs_of
from sdmvsum_model.training.distributed import ProcessGroup
from sdmvsum_model.training.settings import TrainSettings

Advance = Callable[[float], None]  # takes a share of a step, since one on long videos can take minutes
_OPTIMIZERS = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


class Learner:
    """A network and its optimizer. `averaged` is what gets tested: a moving average of it, or itself."""

    def __init__(
        self, network: Network, settings: TrainSettings, group: ProcessGroup, binary_labels: bool
    ) -> None:
        self.network, self._group, self._binary_labels = network.to(group.device), group, binary_labels
        self.averaged = deepcopy(network) if settings.average_decay else network
        self._parameters = dict(network.named_parameters())
        self._clip_norm, self._average_decay = settings.clip_norm, settings.average_decay
        self._steps = 0
        self.bfloat16 = settings.precision == "auto" and has_bfloat16(group.device)
        self._optimizer = _OPTIMIZERS[settings.optimizer](
            network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )

    def backward(self, batches: Sequence[Batch], advance: Advance = lambda _: None) -> Tensor:
        """Set the gradients of one step. Returns its loss and its number of pairs, over all processes.

        The loss sums each pair's mean over its rows, so neither micro-batches nor processes change it.
        """
        device = self._group.device
        if not self.network.training:
            self.network.train()
        self._optimizer.zero_grad()
        totals = torch.zeros(2, device=device)
        for batch in batches:
            batch = batch.to(device)
            with torch.autocast(device.type, torch.bfloat16, enabled=self.bfloat16):
                outputs = self.network(batch)
            assert batch.targets is not None
            losses = self.network.losses(outputs, batch.targets, self._binary_labels)
            if batch.padding is not None:
                losses = losses.masked_fill(batch.padding, 0)
            loss = (losses.sum(dim=1) / batch.lengths).sum()
            loss.backward()
            totals[0] += loss.detach()
            totals[1] += len(outputs)
            advance(1 / len(batches))
        gradients = []
        for parameter in self._parameters.values():
            if parameter.grad is None:  # this process had no video in this step
                parameter.grad = torch.zeros_like(parameter)
            gradients.append(parameter.grad)
        self._group.all_reduce([totals, *gradients])
        return totals

    def step(self, batches: Sequence[Batch], advance: Advance = lambda _: None) -> Tensor:
        totals = self.backward(batches, advance)
        nn.utils.clip_grad_norm_(self._parameters.values(), self._clip_norm)
        self._optimizer.step()
        self._steps += 1
        if self.averaged is not self.network:
            # The first steps count for more, so that a short run's average does not stay at the start.
            weight = max(1 - self._average_decay, 3 / (self._steps + 2))
            for average, current in zip(self.averaged.parameters(), self._parameters.values(), strict=True):
                average.detach().lerp_(current.detach(), weight)
        return totals

    def state(self) -> dict[str, Tensor]:
        """The weights to score with, and under the optimizer's prefix all else that a resume needs."""
        state = dict(self.averaged.state_dict())
        for name, parameter in self._parameters.items():
            unaveraged = {} if self.averaged is self.network else {"weights": parameter}
            own = {**self._optimizer.state[parameter], **unaveraged}
            state |= {f"{OPTIMIZER}{name}/{key}": tensor for key, tensor in own.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        weights = {name: state[name] for name in self.averaged.state_dict()}
        self.averaged.load_state_dict(weights)
        if self.averaged is not self.network:
            unaveraged = {name: state[f"{OPTIMIZER}{name}/weights"] for name in self._parameters}
            self.network.load_state_dict(weights | unaveraged)
        moments = {
            index: {
                key: state[f"{OPTIMIZER}{name}/{key}"].clone() for key in ("step", "exp_avg", "exp_avg_sq")
            }
            for index, name in enumerate(self._parameters)
        }
        self._steps = int(moments[0]["step"])
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": moments})


@dataclass
class StepLoader(Dataset[list[Batch] | UsageError]):
    """Each step's micro-batches. They are grouped after reading, since a video's length may change."""

    videos: Sequence[Sequence[VideoRef]]  # of each step
    choice: NetworkChoice
    limits: BatchLimits

    def __len__(self) -> int:
        return len(self.videos)

    def __getitem__(self, step: int) -> list[Batch] | UsageError:
        needs, optional = self.choice.needs, {one.key for one in self.choice.inputs if one.optional}
        try:
            records = [
                data.record(video, {*needs, "gtscores"}, optional) for data, video in self.videos[step]
            ]
        except UsageError as error:
            return error  # raised in a worker, it would reach the user wrapped in a traceback
        pairs = [pair for record in records for pair in pairs_of(record, needs)]
        similarity = self.choice.network_type.corrects_similarity
        return [
            collate(group, needs, labelled=True, similarity=similarity)
            for group in micro_batches(pairs, self.limits)
        ]

    def load(self, workers: int, pin: bool, context: str | None = None) -> Iterator[list[Batch]]:
        loader = DataLoader(
            self,
            None,
            num_workers=workers,
            pin_memory=pin,
            worker_init_fn=_keep_to_one_core,
            multiprocessing_context=context,
        )
        for batches in loader:
            if isinstance(batches, UsageError):
                raise batches
            yield batches


def _keep_to_one_core(_worker: int) -> None:
    """torch limits its own threads in a loader process, but not numpy's."""
    threadpool_limits(1, "blas")
