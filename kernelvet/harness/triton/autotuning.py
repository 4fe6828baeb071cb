"""Triton's autotuner, with the config that a call names in place of the fastest."""

from collections.abc import Callable, Iterator
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

from kernelvet.harness.patching import patched
from kernelvet.harness.workspace import GuardedWorkspace
from kernelvet.model.case import Call
from kernelvet.model.errors import TooLarge

_UNUSABLE = (OutOfResources, CompileTimeAssertionFailure, PTXASError, TooLarge)


def autotuner_classes(base: Any = Autotuner) -> Iterator[Any]:
    """Libraries subclass Triton's to store its choices, and those would time every config."""
    if "run" in vars(base):
        yield base
    for subclass in base.__subclasses__():
        yield from autotuner_classes(subclass)


def run_with_chosen_config(
    call: Call,
    workspace: GuardedWorkspace,
    its_run: Callable[..., Any],
    tuner: Any,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Any config may be the fastest somewhere. One that Triton would skip gives way to the next."""
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    is_tuned = len(tuner.configs) > 1
    configs = list(tuner.prune_configs(kwargs) if is_tuned else tuner.configs)
    first = (call.config or 0) % len(configs)
    *others, last = configs[first:] + configs[:first]
    name = tuner.base_fn.__name__

    def run(config: Any) -> Any:
        chosen = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
        listed = ", ".join(f"{key}={value}" for key, value in chosen.items())
        workspace.remarks.append(f"{name} ran with {listed}")
        if is_tuned:
            index = tuner.configs.index(config) if config in tuner.configs else 0
            workspace.activity.configs[name] = index, len(tuner.configs)
            if call.trial_runs:
                _trial_run(tuner, config, args, kwargs)
        with patched(tuner, configs=[config]):
            return its_run(tuner, *args, **kwargs)

    for config in others:
        try:
            return run(config)
        except _UNUSABLE:
            workspace.remarks.pop()
    return run(last)


def _trial_run(tuner: Any, config: Any, args: Any, kwargs: Any) -> None:
    """The side effects of timing: a run between the tuner's hooks, and then its last reset."""
    with patched(tuner, do_bench=lambda launch, **_: launch()):
        tuner._bench(*args, config=config, **kwargs)
    tuner.pre_hook({**tuner.nargs, **kwargs, **config.all_kwargs()}, reset_only=True)
