"""Deciding a run's models, and checking them all before long work starts."""

from collections.abc import Collection

from sdmvsum_data.console import say
from sdmvsum_data.dataset.schema import Config
from sdmvsum_data.errors import UsageError
from sdmvsum_data.files import digest
from sdmvsum_data.machine import devices
from sdmvsum_data.models import hub
from sdmvsum_data.records import Model
from sdmvsum_data.settings import PROFILES, Settings, override
from sdmvsum_data.stages import STAGES

SERVED = "served"
# Parameters times the bytes that each is published in.
PAPER_GIGABYTES = {"scripts": 17.5, "speech": 1.6, "translate": 5.5, "encoder": 0.6}


def tables_for(stages: Collection[str]) -> list[str]:
    return sorted({table for name in stages for table in STAGES[name].tables})


def configure(settings: Settings, tables: Collection[str], recorded: Config | None) -> Config:
    """Pin the models of the tables. One that the dataset already uses keeps its revision."""
    models, problems = {}, []
    for table in hub.KINDS:
        name = getattr(settings, table).model
        old = recorded.models.get(table) if recorded else None
        # A local folder that is about to be used is looked at again, since its files can change.
        look_again = old and old.is_local and table in tables and hub.exists(name)
        if table == "scripts" and settings.scripts.endpoint:
            models[table] = Model(name=name, revision=digest(name), kind=SERVED)
        elif old and old.name == name and old.kind != SERVED and not look_again:
            models[table] = old
        elif table in tables:
            try:
                models[table] = hub.pin(table, name)
            except UsageError as error:
                problems.append(str(error))
    if problems:
        raise UsageError("\n".join(problems))
    # A relative folder would mean another one to a later command or a worker.
    absolute = {f"{table}.model": model.name for table, model in models.items()}
    return Config(settings=override(settings, absolute), models=models)


def check_usable(config: Config, tables: Collection[str]) -> None:
    """For models that were pinned by an earlier run, and may have gone since."""
    for table in tables:
        model = config.models[table]
        if model.kind == SERVED:
            from sdmvsum_data.models.endpoint import Endpoint

            Endpoint(config.settings.scripts).check()
        else:
            hub.pin(table, model.name, model.revision)


def warn_without_gpu(settings: Settings, tables: Collection[str]) -> None:
    large = [
        table
        for table in tables
        if getattr(settings, table).model == PROFILES["paper"].get(f"{table}.model")
        and not (table == "scripts" and settings.scripts.endpoint)
    ]
    if settings.profile != "paper" or not large or devices(settings.device)[0] != "cpu":
        return
    names = ", ".join(f"{getattr(settings, table).model} ({PAPER_GIGABYTES[table]} GB)" for table in large)
    say(
        f"There is no GPU, and the paper profile is made for one with 24 GB. It downloads {names}, needs "
        f"about {2 * max(PAPER_GIGABYTES[table] for table in large) + 3:.0f} GB of memory, and is slow on a "
        "processor. For a laptop, use --profile small."
    )
