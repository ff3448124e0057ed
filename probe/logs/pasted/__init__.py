"""Undo what mail programs and terminals do to a log. Text that the probe read itself never comes here."""
