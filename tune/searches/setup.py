"""A new search, or the continuation of one, checked before anything starts or is stored."""

from collections.abc import Mapping
from typing import Any

from data_prep.dataset import PreparedData
from data_prep.storage import Location
from pcvae.errors import RunError, SettingsError
from pcvae.recipes.resolve import changed, checked
from pcvae.runs.find import Place, new_run_location
from pcvae.runs.run import Run
from pcvae.settings.fields import RuntimeSettings, Settings
from pcvae.training.job import Job, is_occupied, make_job
from pcvae.variants import MOST_PLANS
from tune.searches.space import (
    QUANTISER_WEIGHTS,
    Range,
    Space,
    Values,
    as_grid,
    default_entries,
    optimiser_entries,
    parse_space,
    size,
    value_of,
)
from tune.searches.state import MOST_TRIALS, Method, Search, Trial, check_metric

_LEAST_VALIDATIONS = 4
_POPULATION = 8
_FOR_POPULATIONS = (*QUANTISER_WEIGHTS, "learning_rate", "backbone_learning_rate")
_ACT = Settings().lambda2


def set_up_search(
    choices: Mapping[str, Any],
    data: Place | None = None,
    run: Place | None = None,
    entries: Mapping[str, Any] | None = None,
    **method: Any,
) -> Search:
    """`choices` are settings, `entries` a space file's, and `method` the fields of `Method`:
    each only what the user gave."""
    check_metric(method.get("metric", "score"))
    location = new_run_location("search") if run is None else Location(run)
    if (begun := Search.open(location)) is None:
        if is_occupied(location):
            raise RunError(
                f"{location} is not a search, as it has no search.json. Choose a new folder."
            )
    else:
        try:
            return _continuation(begun, choices, data, entries or {}, method)
        except RunError:
            if any(Run(begun.run_of(trial)).has_checkpoint() for trial in begun.trials):
                raise
            # Nothing was saved, so a corrected command may have the same name.
    choices = {"model": "pcvae", **choices}  # on any backbone: the usual space is its settings
    job = make_job(choices, data)
    interval = {"validate_every": _often_enough(job)}
    job = make_job({**interval, **_plan_settings(job, entries or {}, method), **choices}, job.data)
    usual = _usual_entries(job.settings, choices)
    return new_search(location, job, usual, entries or {}, **method)


def new_search(
    location: Location,
    job: Job,
    usual: Mapping[str, Any],
    entries: Mapping[str, Any],
    **options: Any,
) -> Search:
    """A search around `job`'s settings, of the `usual` entries as changed by the user's."""
    method = checked(Method, options)
    if method.scheduler == "pbt":
        usual = {name: entry for name, entry in usual.items() if name in _FOR_POPULATIONS}
    space = _space({**usual, **entries}, job)
    if "trials" not in options and method.scheduler == "pbt":
        method = changed(method, {"trials": _POPULATION})
    elif "trials" not in options and method.sampler == "grid":
        if (count := size(as_grid(space))) >= MOST_TRIALS:
            raise SettingsError(
                f"The grid has {count:,} points. Give fewer, or a part: --trials N."
            )
        method = changed(method, {"trials": count + 1})
    method = changed(method, {"interval": _at_a_validation(method.interval, job)})
    if method.scheduler == "pbt":
        _check_population(space, method, job)
    return Search(
        location=location,
        settings=job.settings,
        data=job.describe_data(),
        space=space,
        method=method,
    )


def check_workers(search: Search, workers: int) -> None:
    """That the data is still there, and that the smallest batch can be shared."""
    sizes = search.space.get("batch_size", [])
    smallest = sizes.min if isinstance(sizes, Range) else min(sizes, default=None)
    for batch in filter(None, (search.settings.batch_size, smallest)):
        search.job(Trial(name="any", values={"batch_size": batch})).check_workers(workers)


def _plan_settings(job: Job, entries: Mapping[str, Any], method: Mapping[str, Any]) -> Values:
    """Named plans are few. The members of a population must all train them, or none."""
    if not job.settings.named_plans:
        return {}
    sizes = entries.get("codebook_size")
    sizes = [sizes.get("max")] if isinstance(sizes, dict) else sizes
    many = isinstance(sizes, list) and any(isinstance(n, int) and n > MOST_PLANS for n in sizes)
    if many or entries.get("codebooks"):
        return {"named_plans": False}
    return {"refine_plans": True, "lambda2": _ACT} if method.get("scheduler") == "pbt" else {}


def _usual_entries(settings: Settings, choices: Mapping[str, Any]) -> dict[str, Any]:
    """β and λ2 act only on plans that training moves. The first trial leaves them still, as
    `train` does, and the others move them."""
    usual = default_entries(settings)
    if settings.named_plans and not settings.refine_plans:
        usual = {name: entry for name, entry in usual.items() if name not in QUANTISER_WEIGHTS}
        if "refine_plans" not in choices:
            usual = default_entries(changed(settings, {"lambda2": _ACT})) | {"refine_plans": [True]}
    entries = usual | optimiser_entries(settings)
    return {name: entry for name, entry in entries.items() if name not in choices}


def _often_enough(job: Job) -> int:
    """A scheduler can act only at a validation."""
    interval, steps = job.validation_interval(), job.settings.max_steps
    return interval if steps is None else min(interval, -(-steps // _LEAST_VALIDATIONS))


def _at_a_validation(step: int, job: Job) -> int:
    interval = job.validation_interval()
    return -(-step // interval) * interval


def _space(entries: Mapping[str, Any], job: Job) -> Space:
    def convert(name: str, value: Any) -> Any:
        return value_of(
            make_job(job.settings.model_dump() | {name: value}, job.data).settings, name
        )

    return parse_space(entries, job.settings, convert)


def _check_population(space: Space, method: Method, job: Job) -> None:
    if method.trials < 2:
        raise SettingsError("A population needs at least 2 members. Give more --trials.")
    for name, dimension in space.items():
        # A whole number is usually a size, and a weight of 0 may leave a layer out.
        is_real = isinstance(dimension, Range) and not dimension.whole and dimension.min > 0
        if not (is_real and value_of(job.settings, name)):
            raise SettingsError(
                f"PBT cannot vary {name}, because its members must be able to copy each other's "
                "weights. It takes ranges of real numbers above 0, of settings that are not 0."
            )


def _continuation(
    begun: Search,
    choices: Mapping[str, Any],
    data: Place | None,
    entries: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Search:
    # Results need only the search's own folder, so the data is opened only if it is named.
    stored = begun.data
    if data is not None:
        prepared = PreparedData(data)
        stored = {"location": str(prepared.location), "fingerprint": prepared.fingerprint}
    settings, method = changed(begun.settings, choices), changed(begun.method, options)
    space = begun.space
    if entries or choices or "interval" in options:
        job = make_job({**begun.settings.model_dump(), **choices}, stored["location"])
        kept = {name: d.model_dump() if isinstance(d, Range) else d for name, d in space.items()}
        settings, space = job.settings, _space({**kept, **entries}, job)
        method = changed(method, {"interval": _at_a_validation(method.interval, job)})
    free = {*RuntimeSettings.model_fields, "minutes"} - {"max_steps"}
    free |= set() if begun.method.scheduler == "pbt" else {"trials"}
    differences = [
        f"{name} was {value!r} and is now {getattr(now, name)!r}"
        for before, now in ((begun.settings, settings), (begun.method, method))
        for name, value in before
        if name not in free and value != getattr(now, name)
    ]
    differences += [
        f"{name} was searched over {begun.space.get(name, 'nothing')} and is now over "
        f"{space.get(name, 'nothing')}"
        for name in begun.space | space
        if begun.space.get(name) != space.get(name)
    ]
    if stored["fingerprint"] != begun.data["fingerprint"]:
        differences.append(f"the data at {stored['location']} is not the data that it began on")
    if differences:
        raise RunError(
            f"{begun.location} cannot resume: {'; '.join(differences)}. Give a new --run."
        )
    return begun.model_copy(update={"settings": settings, "method": method, "data": stored})
