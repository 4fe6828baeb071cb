"""The cases of a fuzz run: fresh ones, mutations of the corpus, and more layouts of each."""

from collections.abc import Iterator
from dataclasses import replace

from kernelvet.fuzzing.corpus import Entry
from kernelvet.generate.drawing import POISONS, Drawn
from kernelvet.generate.stream import HUGE, LARGE, MEDIUM, SMALL, TINY, CaseStream, rationed
from kernelvet.model.case import Operand
from kernelvet.model.job import Job
from kernelvet.strategies import engine
from kernelvet.strategies.choices import Bias, Group, RecordedChoices

MOST_ENTRIES = 2000
_MUTATION_SHARE = 0.5
# One draw and one reference result serve this many more layouts, by the case's size.
_MORE_LAYOUTS = ((SMALL, 15), (MEDIUM, 3), (LARGE, 1))


def steered_cases(stream: CaseStream, corpus: list[Entry]) -> Iterator[Drawn]:
    """The stored corpus first. The caller may add to `corpus` at any time."""
    for entry in list(corpus):
        if (drawn := _remade(stream, entry)) and stream.is_new(drawn.job.call):
            yield drawn
    for number, fresh in enumerate(stream):
        batch = [fresh]
        if corpus and stream.random.random() < _MUTATION_SHARE:
            mutant = _mutated(stream, stream.random.choice(corpus))
            if mutant and stream.is_new(mutant.job.call):
                batch.append(rationed(mutant, number))
        for drawn in batch:
            yield drawn
            yield from _other_layouts(stream, drawn)


def _remade(stream: CaseStream, entry: Entry, bias: Bias | None = None) -> Drawn | None:
    choices = RecordedChoices(bias, entry.groups)
    made = engine.replay(lambda draw: stream.maker.make(choices, draw, HUGE), entry.draws)
    return made and replace(made, draws=entry.draws)


def _mutated(stream: CaseStream, entry: Entry) -> Drawn | None:
    """One group of choices proposed afresh, one choice nudged, or the user's draws made again."""
    random = stream.random
    groups = {name: dict(group) for name, group in entry.groups.items()}
    budget = random.choice((TINY, SMALL, SMALL, MEDIUM))
    if not groups or (entry.draws and random.random() < 0.3):
        return stream.draw(budget, groups)
    name = random.choice(list(groups))
    if groups[name] and random.random() < 0.5:
        _nudge(stream, groups[name])
    else:
        del groups[name]
    return _remade(stream, Entry(groups, entry.draws), stream.bias(random, budget))


def _nudge(stream: CaseStream, group: Group) -> None:
    key = stream.random.choice(list(group))
    group[key] = max(0, stream.random.choice((group[key] + 1, group[key] - 1, group[key] // 2, 0)))


def _other_layouts(stream: CaseStream, drawn: Drawn) -> Iterator[Drawn]:
    job, case, slots = drawn.job, drawn.job.call, drawn.slots
    views = list(case.views())
    size = case.size
    aliased = len({view.buffer for view in views}) < len(views)
    if job.dry or job.expectation.refusal or aliased or case.is_empty:
        return
    # Where elements share memory, their values depend on the layout.
    spaces = {
        view.buffer: replace(slots[view.buffer].space, may_overlap=False)
        for view in views
        if view.layout.is_nested()
    }
    for turn in range(next((count for most, count in _MORE_LAYOUTS if size <= most), 0)):
        bias = stream.bias(stream.random, size)
        # A far-flung case costs several ordinary ones.
        choices = RecordedChoices(replace(bias, far=False) if turn and bias.far else bias)

        def moved(view: Operand, choices: RecordedChoices = choices) -> Operand:
            if view.buffer not in spaces:
                return view
            slot = slots[view.buffer]
            layout = spaces[view.buffer].draw(choices, slot.group, slot.axes)
            return Operand(view.buffer, view.dtype, layout, view.fill)

        poison = stream.random.randrange(len(POISONS))
        operands = {n: moved(x) for n, x in (case.tensors | case.named_outputs()).items()}
        other = replace(case.with_operands(operands), poison=POISONS[poison])
        if stream.is_new(other):
            groups = {**drawn.groups, **choices.used, "poison": {"byte": poison}}
            yield Drawn(
                Job(other, job.expectation, thread_limit=job.thread_limit),
                groups,
                slots,
                drawn.draws,
            )
