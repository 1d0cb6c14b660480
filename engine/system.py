"""A compiled base, ready to answer."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from neurules.engine.batch.few import FewResults, TooSlowError, few_records
from neurules.engine.batch.result import BatchResult
from neurules.engine.consulting.consultation import Consultation
from neurules.engine.consulting.saved import Saved
from neurules.engine.evaluator import Evaluator
from neurules.engine.facts.values import Day
from neurules.engine.inferring import infer
from neurules.engine.models.protocol import Model
from neurules.engine.plan.slots import Forecast
from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import DataError, FactError, listing

MOST_ROWS_ONE_BY_ONE = 600


class System(Evaluator):
    """Immutable, safe to share between threads, and picklable, models included."""

    infer = infer

    def infer_batch(
        self,
        table: Any,
        *,
        unknown: Collection[str] = (),
        today: Day | None = None,
        members: Mapping[str, Any] | None = None,
        key: str | None = None,
    ) -> BatchResult:
        """A pandas, polars or Arrow table, a dict of columns, or a list of dicts.

        A table needs a column for each input that the rules read, but for those named in `unknown`.
        A list is a column of lists, or a table in `members` whose column `key` names each member's case.
        """
        if (
            members is None
            and not (unknown or self.plan.choices or self.base.lists)
            and (records := few_records(self.schema, table, MOST_ROWS_ONE_BY_ONE))
        ):
            try:
                return FewResults(self, table, records, today)
            except (FactError, TooSlowError):
                pass  # the whole batch names the row of a bad fact
        return BatchResult(self, table, unknown, today, {} if members is None else members, key)

    def consult(self, facts: Mapping[str, Any] | None = None, *, today: Day | None = None) -> Consultation:
        """A dialogue that asks only for what it needs, starting from `facts`."""
        return Consultation(self, {} if facts is None else facts, today)

    def resume(self, text: str | bytes) -> Consultation:
        """Goes on from `Consultation.to_json`. See `rules_changed` there."""
        try:
            saved = Saved.from_json(text)
        except ValueError as error:
            raise DataError(f"This consultation cannot be resumed: {error}.") from None
        (talk := self.consult(today=saved.today)).restore(saved)
        return talk

    def __eq__(self, other: object) -> bool:
        return isinstance(other, System) and self.base == other.base

    def __hash__(self) -> int:
        return hash(self.outputs)

    def __repr__(self) -> str:
        return f"<System {self.title!r}: {len(self.base.rules)} rules, outputs {listing(self.outputs)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        forecasts = (slot for slot in self.plan.slots if type(slot) is Forecast and not slot.clusters)
        return _restore, (self.base, {slot.subject.name: slot.model for slot in forecasts if slot.subject})


def _restore(base: KnowledgeBase, models: dict[str, Model]) -> System:
    return System(base, lambda statement: models[statement.variable])
