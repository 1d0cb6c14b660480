"""Keeps keys in the order they were typed."""

from __future__ import annotations

from textual import events
from textual.widget import Widget


async def act_in_turn(field: Widget, event: events.Key) -> None:
    """Runs a key's binding now, from a text field's own key handler.

    Textual takes characters at once but lets bound keys bubble first. When keys arrive together, as they
    do over a slow line, Enter would overtake the arrow or Backspace typed before it.
    """
    active = (
        None
        if event.is_printable or not field.screen.is_active
        else field.screen.active_bindings.get(event.key)
    )
    if active and await field.app.run_action(active.binding.action, active.node):
        event.stop()
        event.prevent_default()
