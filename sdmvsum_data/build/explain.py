"""What a plan would compute, and why."""

from collections import defaultdict
from itertools import chain

from sdmvsum_data.build.freshness import has_same_labels
from sdmvsum_data.build.jobs import BuildPlan, Job, Task
from sdmvsum_data.build.status import Pending
from sdmvsum_data.build.work import pending_stages
from sdmvsum_data.dataset.schema import CACHE
from sdmvsum_data.errors import VideoError
from sdmvsum_data.parallel import for_each
from sdmvsum_data.stages import STAGES
from sdmvsum_data.stages.base import WorkItem
from sdmvsum_data.stages.store import ReadOnlyStore

MANY_VIDEOS = 2000  # each takes a few reads from the cache, so this many take over a second


def explain(plan: BuildPlan) -> tuple[Pending, ...]:
    def reasons(number: int) -> list[tuple[str, str, str]]:
        job, found = plan.jobs[number], []
        store = ReadOnlyStore(plan.dataset / CACHE)
        for task, item, stage, waits_for in pending_stages(job, store, trusts_records=True):
            if isinstance(waits_for, VideoError):
                reason = f"it will fail: {waits_for}"
            else:
                reason = _why(job, task, item, stage, waits_for)
            found.append((stage, reason, task.video.id))
        return found

    numbers, is_large = range(len(plan.jobs)), sum(len(job.tasks) for job in plan.jobs) > MANY_VIDEOS
    by_job = (
        for_each("Looking in the cache", reasons, numbers, shards=True) if is_large else map(reasons, numbers)
    )
    work = defaultdict(list)
    for stage, reason, video_id in chain.from_iterable(by_job):
        work[stage, reason].append(video_id)
    pending = (Pending(stage=stage, reason=reason, ids=tuple(ids)) for (stage, reason), ids in work.items())
    return tuple(sorted(pending, key=lambda one: list(STAGES).index(one.stage)))


def _why(job: Job, task: Task, item: WorkItem, stage: str, waits_for: list[str]) -> str:
    published = task.entry.published
    if not published:
        return "it failed before" if task.entry.failure else "the video is new"
    if stage == "probe":
        return "it is not cached" if item.stat == task.entry.stat else "the file's size or time has changed"
    if stage not in published.stages:
        return "the stage is new"
    old, new = job.recipes[published.recipe][stage], STAGES[stage].recipe(job.config, item.stages)
    if stage not in item.kept and (changed := [key for key in new if old.get(key) != new[key]]):
        return f"{' and '.join(changed)} changed"
    if waits_for:
        return f"if {' or '.join(waits_for)} gives a new result"
    return "it is not cached" if has_same_labels(task.entry, task.video.labels) else "its labels changed"
